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

}  // namespace ckptfs
