#include "ckptfs/base/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

#include <csignal>

namespace ckptfs {

std::thread start_thread(const std::string& name, std::function<void()> body) {
  // Signals are for the thread that serves the mount. A new thread inherits the mask.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, &before);
  std::thread thread([name, body = std::move(body)] {
    ::pthread_setname_np(::pthread_self(), name.substr(0, 15).c_str());
    body();
  });
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

unsigned usable_cores() {
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1U, std::thread::hardware_concurrency());
}

ThreadPool::ThreadPool(const std::string& name, unsigned threads, Priority priority) {
  for (unsigned i = 0; i < threads; ++i) {
    threads_.push_back(start_thread(name, [this, priority] {
      const sched_param none{};
      if (priority != Priority::normal) ::sched_setscheduler(0, SCHED_BATCH, &none);
      if (priority >= Priority::low) {
        const int nicer = priority == Priority::low ? 5 : 19;
        ::setpriority(PRIO_PROCESS, 0, ::getpriority(PRIO_PROCESS, 0) + nicer);
      }
      work();
    }));
  }
}

ThreadPool::~ThreadPool() {
  {
    Lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::submit(std::function<void()> task) {
  {
    Lock lock(mutex_);
    tasks_.push_back(std::move(task));
    ++unfinished_;
    // No need to notify: threads held back by the limit wake by themselves when it ends.
    if (is_held_back() && running() + held_back_ == threads_.size()) return;
  }
  changed_.notify_one();
}

void ThreadPool::limit(size_t at_once, Deadline until) {
  Lock lock(mutex_);
  if (!tasks_.empty() && (at_once > limit_ || until < limited_until_)) changed_.notify_all();
  limit_ = at_once;
  limited_until_ = until;
}

size_t ThreadPool::unfinished() const {
  Lock lock(mutex_);
  return unfinished_;
}

void ThreadPool::wait_until_at_most(size_t tasks, Deadline deadline) {
  Lock lock(mutex_);
  while (unfinished_ > tasks && finished_.wait_until(mutex_, deadline)) {
  }
}

bool ThreadPool::is_held_back() const { return running() >= limit_ && now() < limited_until_; }

bool ThreadPool::wait_for_task() {
  while (true) {
    while (tasks_.empty() && !stopping_) changed_.wait(mutex_);
    if (tasks_.empty()) return false;
    if (stopping_ || !is_held_back()) return true;
    ++held_back_;
    changed_.wait_until(mutex_, limited_until_);
    --held_back_;
  }
}

void ThreadPool::work() {
  for (bool first = true;; first = false) {
    std::function<void()> task;
    {
      Lock lock(mutex_);
      if (!first) --unfinished_;
      finished_.notify_all();
      if (!wait_for_task()) return;
      task = std::move(tasks_.front());
      tasks_.pop_front();
    }
    task();
  }
}

}  // namespace ckptfs
