#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "ckptfs/base/cancellation.h"

namespace ckptfs::fuse {

// Blocks SIGTERM, SIGINT and SIGHUP permanently, so that none can interrupt the final drain. Call
// it before any thread is started.
void hold_stop_signals();

// Waits for a stop signal on its own thread, and then calls `stop`.
class StopSignals {
 public:
  explicit StopSignals(std::function<void()> stop);
  ~StopSignals();

 private:
  Cancellation ended_;
  std::thread thread_;
};

}  // namespace ckptfs::fuse
