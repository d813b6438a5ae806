#include "ckptfs/base/mutex.h"

namespace ckptfs {

Condition::Condition() {
  pthread_condattr_t attributes;
  ::pthread_condattr_init(&attributes);
  ::pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  ::pthread_cond_init(&condition_, &attributes);
  ::pthread_condattr_destroy(&attributes);
}

bool Condition::wait_until(Mutex& mutex, Deadline deadline) {
  if (now() >= deadline) return false;
  const std::chrono::nanoseconds time = deadline.time_since_epoch();
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const timespec until{.tv_sec = seconds.count(), .tv_nsec = (time - seconds).count()};
  ::pthread_cond_timedwait(&condition_, mutex.mutex_.native_handle(), &until);
  return true;
}

}  // namespace ckptfs
