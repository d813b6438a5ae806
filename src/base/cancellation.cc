#include "ckptfs/base/cancellation.h"

#include <algorithm>

namespace ckptfs {
namespace {

constexpr std::chrono::milliseconds kPollInterval{20};

thread_local const Cancellation* innermost = nullptr;

}  // namespace

void Cancellation::cancel() {
  Lock lock(mutex_);
  cancelled_ = true;
  changed_.notify_all();
}

Status Cancellation::keep_going() const {
  if (is_cancelled()) return fail(Errc::cancelled, "cancelled");
  return {};
}

bool Cancellation::sleep(std::chrono::milliseconds time) const {
  const Deadline end = after(time);
  while (!is_cancelled() && now() < end) {
    Lock lock(mutex_);
    if (!cancelled_) changed_.wait_until(mutex_, poll_ ? std::min(end, after(kPollInterval)) : end);
  }
  return !is_cancelled();
}

const Cancellation& Cancellation::of_this_thread() {
  static const Cancellation never;
  return innermost != nullptr ? *innermost : never;
}

const Cancellation& Cancellation::immediate() {
  static const Cancellation always([] { return true; });
  return always;
}

Cancellation::Scope::Scope(const Cancellation& cancellation)
    : outer_(std::exchange(innermost, &cancellation)) {}

Cancellation::Scope::~Scope() { innermost = outer_; }

}  // namespace ckptfs
