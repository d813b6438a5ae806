#pragma once

#include <deque>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "ckptfs/base/mutex.h"

namespace ckptfs {

// A thread that `top` and debuggers show by name.
std::thread start_thread(const std::string& name, std::function<void()> body);

// The cores that this process may run on.
unsigned usable_cores();

// Runs tasks in submission order. The queue is unbounded, so callers must limit it. Thread-safe.
class ThreadPool {
 public:
  enum class Priority {
    normal,
    batch,   // Keeps its fair share of the CPU, but does not preempt others when it wakes.
    low,     // Like batch, with a third of a share.
    lowest,  // Like batch, with 1/70 of a share.
  };

  ThreadPool(const std::string& name, unsigned threads, Priority priority = Priority::normal);
  ~ThreadPool();  // Finishes every task first.

  void submit(std::function<void()> task);

  // Until the deadline, starts a task only while fewer than `at_once` run. Replaces any old limit.
  void limit(size_t at_once, Deadline until);

  // Tasks waiting or running. A task counts until its captures have been destroyed.
  size_t unfinished() const;
  void wait_until_at_most(size_t tasks, Deadline deadline = Deadline::max());

 private:
  void work();
  size_t running() const REQUIRES(mutex_) { return unfinished_ - tasks_.size(); }
  bool is_held_back() const REQUIRES(mutex_);
  bool wait_for_task() REQUIRES(mutex_);

  mutable Mutex mutex_;
  Condition changed_;
  Condition finished_;
  std::deque<std::function<void()>> tasks_ GUARDED_BY(mutex_);
  size_t unfinished_ GUARDED_BY(mutex_) = 0;
  size_t limit_ GUARDED_BY(mutex_) = 0;
  size_t held_back_ GUARDED_BY(mutex_) = 0;  // Threads that wait for the limit to end.
  Deadline limited_until_ GUARDED_BY(mutex_);
  bool stopping_ GUARDED_BY(mutex_) = false;
  std::vector<std::thread> threads_;
};

}  // namespace ckptfs
