#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "ckptfs/base/cancellation.h"

namespace ckptfs::fuse {

// PinSet back SIGTERM, SIGINT and SIGHUP for good, so that none can cut the last drain short. Call
// it before any thread is started.
void hold_stop_signals();

// Waits for one of those on a thread of its own, which calls `stop`.
class StopSignals {
 public:
  explicit StopSignals(std::function<void()> stop);
  ~StopSignals();

 private:
  Cancellation ended_;
  std::thread thread_;
};

}  // namespace ckptfs::fuse
