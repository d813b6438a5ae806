#include "history/retention/clock.h"

#include <algorithm>
#include <cmath>

#include "ckptfs/base/log.h"

namespace ckptfs::history {
namespace {

constexpr double kLeastJumpSeconds = 5;
constexpr double kSecondsUntilBelieved = 86400;

}  // namespace

Clock::Clock(WallClock wall, WallClock uptime)
    : wall_(std::move(wall)),
      uptime_(std::move(uptime)),
      started_(wall_()),
      believed_(started_),
      believed_at_(uptime_()) {}

std::pair<Timestamp, Timestamp> Clock::read() {
  Lock lock(mutex_);
  const Timestamp wall = wall_();
  const Timestamp uptime = uptime_();
  const double passed = seconds_between(believed_at_, uptime);
  const double jump = seconds_between(believed_, wall) - passed;
  if (std::abs(jump) < kLeastJumpSeconds ||
      (jumped_at_ && seconds_between(*jumped_at_, uptime) >= kSecondsUntilBelieved)) {
    believed_ = wall;
    believed_at_ = uptime;
    jumped_at_.reset();
    return {wall, wall};
  }
  if (!jumped_at_) {
    jumped_at_ = uptime;
    log::warning("the clock has jumped by {:.0f} seconds; history ignores that for a day", jump);
  }
  const double fraction = believed_.nanoseconds / 1e9 + passed;
  const Timestamp steady{believed_.seconds + static_cast<int64_t>(fraction),
                         static_cast<uint32_t>((fraction - std::floor(fraction)) * 1e9)};
  return {std::min(wall, steady), std::max(wall, steady)};
}

uint64_t Clock::end_of(Timestamp made, uint64_t lifetime, bool on_request) const {
  if (lifetime == 0) return 0;
  const uint64_t end = static_cast<uint64_t>(std::max<int64_t>(made.seconds, 0)) + lifetime + 1;
  return made < started_ && !on_request ? std::max(end, end_of_hold()) : end;
}

}  // namespace ckptfs::history
