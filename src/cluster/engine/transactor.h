#pragma once

#include <semaphore>

#include "ckptfs/base/random.h"
#include "read_set.h"
#include "session_pool.h"

namespace ckptfs::cluster {

// Runs transactions on a shared database, serializably. A body first runs without locks, and its
// writes commit if what it read is unchanged; if not, it runs again with those keys locked. Each
// commit also writes a receipt, which tells its outcome if the answer is lost. Thread-safe.
class Transactor {
 public:
  static constexpr int kMaxAttempts = 200;

  enum class Fence { on, off };

  explicit Transactor(SessionPool& sessions) : sessions_(sessions) {}

  static std::string member_key(uint64_t member);  // Also the prefix of its receipts' keys.

  Result<kv::Values> get(const std::vector<std::string>& keys);
  Result<std::vector<kv::Row>> scan(const kv::Range& range, size_t limit);

  // With Fence::on, commits only while the member's key exists, and else fails with evicted().
  Status transact(uint64_t member, Fence fence, const kv::Engine::Body& body);
  static Failure evicted();

  std::atomic<uint64_t> commits = 0;
  std::atomic<uint64_t> conflicts = 0;
  std::atomic<uint64_t> reads = 0;

 private:
  struct Receipt {
    uint64_t member = 0;
    std::string key;
    std::optional<std::string> value;
  };
  struct Job {
    uint64_t member;
    Fence fence;
    const kv::Engine::Body& body;
    // What the last attempt relied on.
    std::vector<std::string> keys;
    bool scanned = false;
    std::optional<Status> outcome;
  };

  Status attempt(Job& job, SessionPool::Loan& locked);
  Status attempt_with_locks(Job& job);
  ReadSet::Source source_of(SessionPool::Loan& locked);
  Result<bool> commit(const Job& job, kv::Proposal proposal, SessionPool::Loan& locked);
  Result<bool> find_outcome(Receipt& receipt, const std::string& committed);
  Receipt take_receipt(uint64_t member);
  std::string next_serial();

  SessionPool& sessions_;
  // Fewer than the sessions, since a body that holds one may need another for outside reads.
  std::counting_semaphore<> locking_{SessionPool::kMaxSessions / 3};
  std::atomic<uint64_t> serial_ = random_number();  // A successor has its predecessor's receipts.
  Mutex mutex_;
  std::vector<Receipt> spare_receipts_ GUARDED_BY(mutex_);  // As many as ever committed at once.
};

}  // namespace ckptfs::cluster
