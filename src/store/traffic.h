#pragma once

#include <atomic>
#include <cstdint>

namespace ckptfs::store {

// The bytes that have passed through drafts.
struct Traffic {
  std::atomic<uint64_t> read = 0;
  std::atomic<uint64_t> written = 0;

  uint64_t total() const { return read + written; }
};

}  // namespace ckptfs::store
