#pragma once

#include <functional>
#include <utility>

namespace ckptfs {

// While one lives, its thread does not wait for a server once `gives_up` says so.
class Impatience {
 public:
  explicit Impatience(std::function<bool()> gives_up = [] { return true; })
      : gives_up_(std::move(gives_up)), outer_(std::exchange(innermost, this)) {}
  ~Impatience() { innermost = outer_; }
  Impatience(const Impatience&) = delete;
  Impatience& operator=(const Impatience&) = delete;

  static bool has_given_up() { return innermost != nullptr && innermost->gives_up_(); }

 private:
  static inline thread_local const Impatience* innermost = nullptr;

  const std::function<bool()> gives_up_;
  const Impatience* const outer_;
};

}  // namespace ckptfs
