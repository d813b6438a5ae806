#pragma once

#include <atomic>
#include <cstdint>

#include "ckptfs/base/result.h"

namespace ckptfs {

// Shared between a long job and whoever watches it. Thread-safe.
struct Progress {
  std::atomic<uint64_t> done_bytes = 0;
  std::atomic<uint64_t> total_bytes = 0;  // Zero while unknown.
  std::atomic<bool> cancelled = false;

  Status keep_going() const {
    if (cancelled) return fail(Errc::cancelled, "cancelled");
    return {};
  }
};

}  // namespace ckptfs
