#pragma once

#include <optional>

#include "ckptfs/base/background_task.h"
#include "ckptfs/base/result.h"

namespace ckptfs::volume {
class Volume;
}

namespace ckptfs::service {

// Reports a mount's state to systemd. Does nothing outside a service of Type=notify.
class Supervisor {
 public:
  Supervisor(volume::Volume& volume, std::string mountpoint);
  ~Supervisor() { stopping_.cancel(); }

  // Reports readiness, and starts feeding the watchdog whenever the mount answers a probe.
  void mounted();

  // Reports stopping, and extends systemd's timeout while the drain makes progress. Thread-safe.
  void stopping();

 private:
  struct Left {
    uint64_t bytes = 0;
    uint64_t changes = 0;
    uint64_t bytes_done = 0;  // Shows progress even when `bytes` stays level.

    bool operator==(const Left&) const = default;
  };

  Status feed_watchdog();
  Status follow_drain();

  volume::Volume& volume_;
  const std::string mountpoint_;
  Cancellation stopping_;
  std::optional<Left> left_;  // At the last check.
  BackgroundTask watchdog_;
  BackgroundTask drain_;
};

}  // namespace ckptfs::service
