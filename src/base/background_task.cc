#include "ckptfs/base/background_task.h"

#include <algorithm>

#include "ckptfs/base/log.h"
#include "ckptfs/base/thread_pool.h"

namespace ckptfs {

void BackgroundTask::start() {
  CHECK(!thread_.joinable());
  thread_ = start_thread("ckptfs-" + name_, [this] { run(); });
}

bool BackgroundTask::stop() {
  progress_.cancel();
  {
    Lock lock(mutex_);
    changed_.notify_all();
  }
  if (!thread_.joinable()) return false;
  thread_.join();
  return true;
}

void BackgroundTask::wake_in(std::chrono::milliseconds delay) {
  if (delay == kNever) return;
  const Deadline due = after(delay);
  Lock lock(mutex_);
  if (due_ && *due_ <= due) return;
  due_ = due;
  changed_.notify_all();
}

void BackgroundTask::run() {
  std::chrono::milliseconds retry = kFirstRetry;
  std::string last_error;
  while (wait_until_due()) {
    const Status outcome = catching([this] { return step_(progress_); });
    if (outcome || outcome.is(Errc::cancelled)) {
      retry = kFirstRetry;
      last_error.clear();
      continue;
    }
    if (std::exchange(last_error, outcome.error().message) != outcome.error().message)
      log::warning("the {} task is held up: {}", name_, last_error);
    wake_in(std::exchange(retry, std::min(2 * retry, kLongestRetry)));
  }
}

bool BackgroundTask::wait_until_due() {
  Lock lock(mutex_);
  while (!progress_.is_cancelled() && !due_) changed_.wait(mutex_);
  while (!progress_.is_cancelled() && changed_.wait_until(mutex_, *due_)) {
  }
  due_.reset();
  return !progress_.is_cancelled();
}

}  // namespace ckptfs
