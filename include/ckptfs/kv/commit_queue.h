#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <thread>

#include "ckptfs/base/health.h"
#include "ckptfs/base/mutex.h"
#include "ckptfs/kv/engine.h"

namespace ckptfs::kv {

struct Changes;

// An engine over another, whose transactions are visible at once and become durable later: in
// order, in batches, each after its tokens. Transactions run one at a time. A key that is written
// through the queue must not be written to the engine below until that write is durable.
class CommitQueue final : public Engine {
 public:
  // A transaction waits while the queue holds this much.
  static constexpr size_t kMaxTransactions = 8192;
  static constexpr size_t kMaxBytes = 16 << 20;

  // How long a batch gathers when nobody is waiting for it.
  static constexpr std::chrono::milliseconds kLinger{50};

  // `after_batch` runs on the queue's thread once a batch is durable and its tokens are released.
  CommitQueue(Engine& durable, Health& health, std::function<void()> after_batch = [] {});
  ~CommitQueue() override;  // Drains first.

  Result<std::optional<std::string>> get(std::string_view key) override;
  Result<std::vector<Row>> scan(const Range& range, size_t limit) override;
  Status transact(const Body& body) override;
  Status sync() override;

  size_t length() const;
  double lag_seconds() const;  // The age of the oldest transaction that is not durable.

 private:
  struct Queued {
    uint64_t sequence;
    std::optional<std::string> value;  // None for a removal.
  };
  using Batch = std::vector<std::shared_ptr<const Changes>>;

  Status wait_until_durable(uint64_t sequence) EXCLUDES(mutex_);
  void drain();
  Batch wait_for_batch();
  Status write(Batch& batch);
  void retire(const Batch& batch) REQUIRES(mutex_);

  Engine& durable_;
  Health& health_;
  const std::function<void()> after_batch_;

  Mutex transaction_mutex_;  // Held while a body runs.
  mutable Mutex mutex_;
  Condition work_;
  Condition progress_;
  std::deque<std::shared_ptr<const Changes>> queue_ GUARDED_BY(mutex_);
  std::map<std::string, Queued, std::less<>> latest_ GUARDED_BY(mutex_);
  size_t bytes_ GUARDED_BY(mutex_) = 0;
  uint64_t retired_sequence_ GUARDED_BY(mutex_) = 0;  // The last to have left queue_.
  uint64_t durable_sequence_ GUARDED_BY(mutex_) = 0;
  uint64_t awaited_sequence_ GUARDED_BY(mutex_) = 0;
  bool stopped_ GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace ckptfs::kv
