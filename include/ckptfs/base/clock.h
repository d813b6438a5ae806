#pragma once

#include <compare>
#include <cstdint>

namespace ckptfs {

// Wall-clock time since 1970, with the whole range of a timespec.
struct Timestamp {
  int64_t seconds = 0;
  uint32_t nanoseconds = 0;

  auto operator<=>(const Timestamp&) const = default;
};

Timestamp wall_time();
// The time since the machine started, sleep included. Unlike the wall clock, it never jumps.
Timestamp uptime();

// Negative if `to` is the earlier.
inline double seconds_between(Timestamp from, Timestamp to) {
  return static_cast<double>(to.seconds) - static_cast<double>(from.seconds) +
         (static_cast<double>(to.nanoseconds) - from.nanoseconds) / 1e9;
}

}  // namespace ckptfs
