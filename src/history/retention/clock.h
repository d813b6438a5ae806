#pragma once

#include "ckptfs/base/mutex.h"
#include "ckptfs/history/hooks.h"

namespace ckptfs::history {

// The time by which history expires. A jump of the wall clock, either way, makes nothing older: it
// is believed only once it has lasted a day. Thread-safe.
class Clock {
 public:
  // A machine may start with a wrong clock, so what is older than the mount waits this long.
  static constexpr uint64_t kHoldSeconds = 600;

  Clock(WallClock wall, WallClock uptime);

  // The later and the earlier of the wall clock's time and the time without its jumps.
  Timestamp stamp() { return read().second; }
  Timestamp now() { return read().first; }
  uint64_t seconds() { return static_cast<uint64_t>(now().seconds); }

  // The second at which something with that stamp has lived that long. A user's request waives the
  // hold.
  uint64_t end_of(Timestamp made, uint64_t lifetime, bool on_request = false) const;
  bool has_lived(Timestamp made, uint64_t lifetime, bool on_request = false) {
    return seconds() >= end_of(made, lifetime, on_request);
  }
  // What was made before this is still held.
  Timestamp held_before() { return seconds() < end_of_hold() ? started_ : Timestamp(); }
  uint64_t end_of_hold() const { return static_cast<uint64_t>(started_.seconds) + kHoldSeconds; }

 private:
  std::pair<Timestamp, Timestamp> read();

  const WallClock wall_;
  const WallClock uptime_;
  const Timestamp started_;
  Mutex mutex_;
  // The last moment at which the wall clock was believed, by both clocks.
  Timestamp believed_ GUARDED_BY(mutex_);
  Timestamp believed_at_ GUARDED_BY(mutex_);
  std::optional<Timestamp> jumped_at_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::history
