#pragma once

#include "history/retention/inventory.h"

namespace ckptfs::history {

// The bytes that history would give up for a write, which statfs counts as free. Exact while that
// is quick to find; for a larger history it lags, and takes at most a twentieth of a core.
// Thread-safe.
class YieldingBytes {
 public:
  YieldingBytes(const Backing& backing, TreePins& pins);

  void start() { task_.start(); }
  void stop() { task_.stop(); }

  uint64_t get();

 private:
  Status measure(const Cancellation& cancellation);

  const Backing backing_;
  TreePins& pins_;
  std::atomic<uint64_t> bytes_ = 0;
  std::atomic<bool> is_slow_ = false;
  std::atomic<Deadline> fresh_until_ = Deadline::min();
  BackgroundTask task_;
};

}  // namespace ckptfs::history
