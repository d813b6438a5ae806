#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "ckptfs/base/mutex.h"
#include "ckptfs/base/progress.h"

namespace ckptfs {

// A delay that never ends: the task is not woken.
constexpr std::chrono::milliseconds kNever = std::chrono::milliseconds::max();

// Runs a step on its own thread a fixed time after it is woken, and sleeps otherwise. A step that
// fails is logged and tried again, after pauses that double. Thread-safe, but for start() and
// stop().
class BackgroundTask {
 public:
  static constexpr std::chrono::milliseconds kFirstRetry = std::chrono::seconds(1);
  static constexpr std::chrono::milliseconds kLongestRetry = std::chrono::minutes(10);

  // stop() cancels the step's Progress.
  using Step = std::function<Status(Progress&)>;

  // `name` is a noun for the work. It names the thread, and the work in the log.
  BackgroundTask(std::string name, std::chrono::milliseconds delay, Step step)
      : name_(std::move(name)), delay_(delay), step_(std::move(step)) {}
  ~BackgroundTask() { stop(); }

  // Wakes from before the start are kept.
  void start();
  // Waits for a running step to end. Returns whether the task had been running.
  bool stop();

  // Neither call postpones a step that is already due sooner.
  void wake() { wake_in(delay_); }
  void wake_in(std::chrono::milliseconds delay);

 private:
  void run();
  bool wait_until_due();

  const std::string name_;
  const std::chrono::milliseconds delay_;
  const Step step_;
  Progress progress_;
  Mutex mutex_;
  Condition changed_;
  std::optional<Deadline> due_ GUARDED_BY(mutex_);
  std::thread thread_;
};

}  // namespace ckptfs
