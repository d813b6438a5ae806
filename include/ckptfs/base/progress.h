#pragma once

#include <atomic>
#include <cstdint>

#include "ckptfs/base/cancellation.h"

namespace ckptfs {

// Shared between a long job and whoever watches it, and may cancel it. Thread-safe.
struct Progress : Cancellation {
  using Cancellation::Cancellation;

  std::atomic<uint64_t> done_bytes = 0;
  std::atomic<uint64_t> total_bytes = 0;  // Zero while unknown.
};

}  // namespace ckptfs
