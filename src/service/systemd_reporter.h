#pragma once

#include <optional>

#include "ckptfs/base/background_task.h"
#include "ckptfs/base/result.h"

namespace ckptfs::volume {
class Volume;
}

namespace ckptfs::service {

// Reports a mount's state to systemd. systemd listens only to the supervisor, which passes the
// messages on.
class SystemdReporter {
 public:
  using Notify = std::function<void(std::string_view state)>;

  SystemdReporter(volume::Volume& volume, std::string mountpoint,
                  std::chrono::microseconds watchdog_timeout, Notify notify);
  ~SystemdReporter() { stopping_.cancel(); }

  // Reports readiness, and starts feeding the watchdog whenever the mount answers a probe.
  void mounted();

  // Extends systemd's timeout by the time that the mount is going to wait for its writers.
  void waiting_for_writers(std::chrono::seconds longest);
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
  const bool has_watchdog_;
  const Notify notify_;
  Cancellation stopping_;
  std::optional<Left> left_;  // At the last check.
  BackgroundTask watchdog_;
  BackgroundTask drain_;
};

}  // namespace ckptfs::service
