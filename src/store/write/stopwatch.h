#pragma once

#include "ckptfs/base/mutex.h"

namespace ckptfs::store {

// Sums the lifetimes of Lap objects across threads. Running laps count too, so that a long stall
// shows before it ends. Thread-safe.
class Stopwatch {
 public:
  class Lap {
   public:
    explicit Lap(Stopwatch& watch, int count = 1) : watch_(watch), count_(count) {
      watch_.advance(count_);
    }
    ~Lap() { watch_.advance(-count_); }
    Lap(const Lap&) = delete;
    Lap& operator=(const Lap&) = delete;

   private:
    Stopwatch& watch_;
    const int count_;
  };

  double seconds() const {
    Lock lock(mutex_);
    return seconds_at(now());
  }

 private:
  double seconds_at(Deadline time) const REQUIRES(mutex_) {
    return seconds_ + laps_ * std::chrono::duration<double>(time - since_).count();
  }

  void advance(int more_laps) {
    Lock lock(mutex_);
    const Deadline time = now();
    seconds_ = seconds_at(time);
    since_ = time;
    laps_ += more_laps;
  }

  mutable Mutex mutex_;
  double seconds_ GUARDED_BY(mutex_) = 0;
  Deadline since_ GUARDED_BY(mutex_);
  int laps_ GUARDED_BY(mutex_) = 0;
};

}  // namespace ckptfs::store
