#pragma once

#include <pthread.h>

#include <chrono>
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

// std::mutex, known to clang's thread-safety analysis. docs/internals/locks.md has the lock order.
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

inline Deadline now() { return std::chrono::steady_clock::now(); }
inline Deadline after(std::chrono::steady_clock::duration delay) { return now() + delay; }

// Waits may end early, so call them in a loop. With glibc 2.28, std::condition_variable times its
// waits by the wall clock, which can jump, and overflows on a distant deadline.
class Condition {
 public:
  Condition();
  ~Condition() { ::pthread_cond_destroy(&condition_); }
  Condition(const Condition&) = delete;
  Condition& operator=(const Condition&) = delete;

  void wait(Mutex& mutex) REQUIRES(mutex) {
    ::pthread_cond_wait(&condition_, mutex.mutex_.native_handle());
  }

  // False once the deadline has passed.
  bool wait_until(Mutex& mutex, Deadline deadline) REQUIRES(mutex);

  void notify_one() { ::pthread_cond_signal(&condition_); }
  void notify_all() { ::pthread_cond_broadcast(&condition_); }

 private:
  pthread_cond_t condition_{};
};

}  // namespace ckptfs
