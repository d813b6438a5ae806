#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <thread>

#include "ckptfs/base/health.h"
#include "ckptfs/base/mutex.h"
#include "ckptfs/kv/engine.h"
#include "ckptfs/kv/spool.h"

namespace ckptfs::kv {

// An engine over another, whose transactions are visible at once and become durable later: in
// order, in batches, each after its tokens. Transactions run one at a time. A key that is written
// through the queue must not be written to the engine below until that write is durable. Meanwhile
// each transaction is in the spool, for the next process.
class CommitQueue final : public Engine {
 public:
  // A transaction waits while the queue holds this much.
  static constexpr size_t kMaxTransactions = 8192;
  static constexpr size_t kMaxBytes = 16 << 20;

  // How long a batch gathers when nobody is waiting for it.
  static constexpr std::chrono::milliseconds kLinger{50};

  // `after_batch` runs on the queue's thread once a batch is durable and its tokens are released.
  CommitQueue(
      Engine& durable, Spool& spool, Health& health, std::function<void()> after_batch = [] {});
  ~CommitQueue() override;  // Drains first.

  // Queues what the last process left in the spool, as far as it is whole. Call it first.
  // `find_token` gives Errc::corrupt or Errc::not_found for one that is lost.
  using FindToken = std::function<Result<std::shared_ptr<Token>>(uint64_t number)>;
  Status resume(const FindToken& find_token);

  Result<std::optional<std::string>> get(std::string_view key) override;
  Result<std::vector<Row>> scan(const Range& range, size_t limit) override;
  Status transact(const Body& body) override;
  Status sync() override;
  Status keep() override;

  // Keeps later transactions out of the batches of those so far, so that the engine below passes
  // through the present state.
  void end_batch();

  bool is_queued(std::string_view key) const;  // Whether a write to it is not yet durable.
  size_t length() const;
  double lag_seconds() const;  // The age of the oldest transaction that is not durable.

 private:
  struct Queued {
    uint64_t sequence;
    std::optional<std::string> value;  // None for a removal.
  };
  struct Entry;
  using Batch = std::vector<std::shared_ptr<const Entry>>;

  void add(Entry entry) REQUIRES(transaction_mutex_);

  Status wait_until_durable(uint64_t sequence) EXCLUDES(mutex_);
  void drain();
  Batch wait_for_batch();
  Status write(Batch& batch);
  void retire(const Batch& batch) REQUIRES(mutex_);

  Engine& durable_;
  Spool& spool_;
  Health& health_;
  const std::function<void()> after_batch_;

  Mutex transaction_mutex_;  // Held while a body runs.
  uint64_t last_id_ GUARDED_BY(transaction_mutex_) = 0;
  uint64_t next_id_ GUARDED_BY(transaction_mutex_);  // From a random start, so that none recurs.
  mutable Mutex mutex_;
  Condition work_;
  Condition progress_;
  std::deque<std::shared_ptr<const Entry>> queue_ GUARDED_BY(mutex_);
  std::map<std::string, Queued, std::less<>> latest_ GUARDED_BY(mutex_);
  std::deque<uint64_t> batch_ends_ GUARDED_BY(mutex_);  // Sequences, each of which is in queue_.
  size_t bytes_ GUARDED_BY(mutex_) = 0;
  uint64_t retired_sequence_ GUARDED_BY(mutex_) = 0;  // The last to have left queue_.
  uint64_t durable_sequence_ GUARDED_BY(mutex_) = 0;
  uint64_t awaited_sequence_ GUARDED_BY(mutex_) = 0;
  uint64_t kept_sequence_ GUARDED_BY(mutex_) = 0;
  uint64_t unspooled_sequence_ GUARDED_BY(mutex_) = 0;  // The last that the spool did not take.
  bool stopped_ GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace ckptfs::kv
