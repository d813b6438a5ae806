#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#ifdef __clang__
#define CKPTFS_THREAD_SAFETY(attribute) __attribute__((attribute))
#else
#define CKPTFS_THREAD_SAFETY(attribute)
#endif
#define GUARDED_BY(mutex) CKPTFS_THREAD_SAFETY(guarded_by(mutex))
#define REQUIRES(...) CKPTFS_THREAD_SAFETY(requires_capability(__VA_ARGS__))
#define EXCLUDES(...) CKPTFS_THREAD_SAFETY(locks_excluded(__VA_ARGS__))
#define ACQUIRE(...) CKPTFS_THREAD_SAFETY(acquire_capability(__VA_ARGS__))
#define RELEASE(...) CKPTFS_THREAD_SAFETY(release_capability(__VA_ARGS__))

namespace ckptfs {

// std::mutex, known to clang's thread-safety analysis. docs/architecture.md has the lock order.
class CKPTFS_THREAD_SAFETY(capability("mutex")) Mutex {
 public:
  void lock() ACQUIRE() { mutex_.lock(); }
  void unlock() RELEASE() { mutex_.unlock(); }

 private:
  friend class Condition;
  std::mutex mutex_;
};

class CKPTFS_THREAD_SAFETY(scoped_lockable) Lock {
 public:
  explicit Lock(Mutex& mutex) ACQUIRE(mutex) : mutex_(mutex) { mutex_.lock(); }
  ~Lock() RELEASE() { mutex_.unlock(); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  Mutex& mutex_;
};

using Deadline = std::chrono::steady_clock::time_point;

inline Deadline after(std::chrono::steady_clock::duration delay) {
  return std::chrono::steady_clock::now() + delay;
}

// Waits may end early, so call them in a loop.
class Condition {
 public:
  void wait(Mutex& mutex) REQUIRES(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    condition_.wait(lock);  // NOLINT(bugprone-spuriously-wake-up-functions)
    lock.release();
  }

  // False once the deadline has passed.
  bool wait_until(Mutex& mutex, Deadline deadline) REQUIRES(mutex) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    condition_.wait_until(lock, deadline);  // NOLINT(bugprone-spuriously-wake-up-functions)
    lock.release();
    return true;
  }

  void notify_one() { condition_.notify_one(); }
  void notify_all() { condition_.notify_all(); }

 private:
  std::condition_variable condition_;
};

}  // namespace ckptfs
