#pragma once

#include <optional>

#include "ckptfs/base/mutex.h"

namespace ckptfs {

// Wakes a background thread a fixed time after there is work for it, and never while there is
// none. Thread-safe.
class Alarm {
 public:
  explicit Alarm(std::chrono::milliseconds delay) : delay_(delay) {}

  // Does not put off an alarm that is armed already.
  void arm() { arm_in(delay_); }
  void arm_in(std::chrono::milliseconds delay) {
    const Deadline due = after(delay);
    Lock lock(mutex_);
    if (due_ && *due_ <= due) return;
    due_ = due;
    changed_.notify_all();
  }

  // Waits for the alarm, and disarms it. False once stopped.
  bool wait() {
    Lock lock(mutex_);
    while (!stopped_ && !due_) changed_.wait(mutex_);
    while (!stopped_ && changed_.wait_until(mutex_, *due_)) {
    }
    due_.reset();
    return !stopped_;
  }

  void stop() {
    Lock lock(mutex_);
    stopped_ = true;
    changed_.notify_all();
  }

 private:
  const std::chrono::milliseconds delay_;
  Mutex mutex_;
  Condition changed_;
  std::optional<Deadline> due_ GUARDED_BY(mutex_);
  bool stopped_ GUARDED_BY(mutex_) = false;
};

}  // namespace ckptfs
