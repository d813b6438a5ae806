#pragma once

#include <chrono>
#include <string_view>

// The service's side of sd_notify(3). The protocol is stable, and libsystemd is not on every host.
namespace ckptfs::service {

// Returns whether a service manager was told.
bool notify_systemd(std::string_view state);

// Zero unless this process is watched.
std::chrono::microseconds watchdog_timeout();

}  // namespace ckptfs::service
