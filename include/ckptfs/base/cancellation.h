#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <utility>

#include "ckptfs/base/mutex.h"
#include "ckptfs/base/result.h"

namespace ckptfs {

// Tells work, or a wait, to end early. Thread-safe.
class Cancellation {
 public:
  class Scope;

  Cancellation() = default;
  // Also counts as cancelled while `poll` returns true.
  explicit Cancellation(std::function<bool()> poll) : poll_(std::move(poll)) {}

  void cancel();  // Cannot be undone.
  bool is_cancelled() const { return cancelled_ || (poll_ && poll_()); }
  Status keep_going() const;  // Errc::cancelled once cancelled.
  // Returns false, early, if it is cancelled.
  bool sleep(std::chrono::milliseconds time) const;

  // The cancellation of this thread's innermost Scope; without a Scope, one that never fires.
  static const Cancellation& of_this_thread();
  // Always cancelled: for a Scope in which nothing may wait for a server.
  static const Cancellation& immediate();

 private:
  const std::function<bool()> poll_;
  std::atomic<bool> cancelled_ = false;
  mutable Mutex mutex_;
  mutable Condition changed_;
};

// While a Scope lives, its cancellation ends this thread's waits for a server.
class Cancellation::Scope {
 public:
  explicit Scope(const Cancellation& cancellation);
  ~Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  const Cancellation* const outer_;
};

}  // namespace ckptfs
