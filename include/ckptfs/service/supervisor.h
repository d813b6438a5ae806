#pragma once

#include <optional>

#include "ckptfs/base/background_task.h"
#include "ckptfs/base/result.h"

namespace ckptfs::volume {
class Volume;
}

namespace ckptfs::service {

// Keeps systemd told how a mount is doing. Outside a service of Type=notify it does nothing.
class Supervisor {
 public:
  Supervisor(volume::Volume& volume, std::string mountpoint);
  ~Supervisor() { stopping_.cancel(); }

  // From now on it feeds the watchdog, each time that a request to the mount has been answered.
  void mounted();

  // From now on it asks for more time, as long as the volume is seen to drain. Thread-safe.
  void stopping();

 private:
  struct Left {
    uint64_t bytes = 0;
    uint64_t changes = 0;
    uint64_t bytes_done = 0;  // What is left may stand still while chunks pass through.

    bool operator==(const Left&) const = default;
  };

  Status feed_watchdog();
  Status follow_drain();

  volume::Volume& volume_;
  const std::string mountpoint_;
  Cancellation stopping_;
  std::optional<Left> left_;  // At the last look.
  BackgroundTask watchdog_;
  BackgroundTask drain_;
};

}  // namespace ckptfs::service
