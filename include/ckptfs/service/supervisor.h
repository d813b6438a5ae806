#pragma once

#include <thread>

#include "ckptfs/base/mutex.h"
#include "ckptfs/fs/volume.h"

namespace ckptfs::service {

// Keeps systemd told how a mount is doing. Outside a service of Type=notify it does nothing.
class Supervisor {
 public:
  Supervisor(fs::Volume& volume, std::string mountpoint);
  ~Supervisor();

  // From now on it feeds the watchdog, each time that a request to the mount has been answered.
  void mounted();

  // From now on it asks for more time, as long as the volume is seen to drain. Thread-safe.
  void stopping();

 private:
  void feed_watchdog(std::chrono::microseconds interval);
  void follow_drain();
  bool pause(Deadline until, const bool& ends_it) EXCLUDES(mutex_);

  fs::Volume& volume_;
  const std::string mountpoint_;
  Mutex mutex_;
  Condition changed_;
  bool stopping_ = false;  // These two are guarded by the mutex.
  bool ended_ = false;
  std::thread watchdog_;
  std::thread drain_follower_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::service
