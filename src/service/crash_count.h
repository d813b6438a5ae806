#pragma once

#include <deque>

#include "ckptfs/base/mutex.h"

namespace ckptfs::service {

// Decides when a daemon that keeps ending is given up on. Not thread-safe.
class CrashCount {
 public:
  static constexpr size_t kMaxCrashes = 5;
  static constexpr std::chrono::seconds kWithin{60};
  // A kill from outside is no sign of a bug, so only daemons that get nothing done count.
  static constexpr int kMaxShortLives = 30;
  static constexpr std::chrono::milliseconds kShortLife{200};

  // Each returns whether to start another.
  bool note_crash(Deadline time) {
    while (!crashes_.empty() && crashes_.front() + kWithin < time) crashes_.pop_front();
    crashes_.push_back(time);
    return crashes_.size() < kMaxCrashes;
  }
  bool note_kill(std::chrono::steady_clock::duration served) {
    short_lives_ = served < kShortLife ? short_lives_ + 1 : 0;
    return short_lives_ < kMaxShortLives;
  }

 private:
  std::deque<Deadline> crashes_;
  int short_lives_ = 0;
};

}  // namespace ckptfs::service
