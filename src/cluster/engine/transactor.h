#pragma once

#include <semaphore>

#include "ckptfs/base/random.h"
#include "read_set.h"
#include "receipts.h"
#include "session_pool.h"

namespace ckptfs::cluster {

// Runs transactions on a shared database, serializably. A body first runs without locks, and its
// writes commit if what it read is unchanged; if not, it runs again with those keys locked.
// Thread-safe.
class Transactor {
 public:
  static constexpr int kMaxAttempts = 200;

  enum class Fence { on, off };

  Transactor(SessionPool& sessions, Receipts& receipts)
      : sessions_(sessions), receipts_(receipts) {}

  Result<kv::Values> get(const std::vector<std::string>& keys);
  Result<kv::Values> get_and_check(const std::vector<std::string>& keys);  // See Receipts.
  Result<std::vector<kv::Row>> scan(const kv::Range& range, size_t limit);

  // With Fence::on, commits only while the member's key exists and its receipts are in order.
  Status transact(uint64_t member, Fence fence, const kv::Engine::Body& body);

  std::atomic<uint64_t> commits = 0;
  std::atomic<uint64_t> conflicts = 0;
  std::atomic<uint64_t> reads = 0;

 private:
  using Receipt = Receipts::Receipt;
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

  SessionPool& sessions_;
  Receipts& receipts_;
  // Fewer than the sessions, since a body that holds one may need another for outside reads.
  std::counting_semaphore<> locking_{SessionPool::kMaxSessions / 3};
};

}  // namespace ckptfs::cluster
