#include "ckptfs/base/clock.h"

#include <ctime>

namespace ckptfs {
namespace {

Timestamp read_clock(clockid_t clock) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return {now.tv_sec, static_cast<uint32_t>(now.tv_nsec)};
}

}  // namespace

Timestamp wall_time() { return read_clock(CLOCK_REALTIME); }

Timestamp uptime() { return read_clock(CLOCK_BOOTTIME); }

}  // namespace ckptfs
