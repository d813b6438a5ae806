#pragma once

#include <array>

#include "ckptfs/base/bytes.h"

namespace ckptfs::store {

// Tells sequential streams apart among the reads of one file, and says how far ahead of each to
// fetch. Not thread-safe.
class ReadAhead {
 public:
  static constexpr size_t kStreams = 16;
  static constexpr uint64_t kMaxWindow = 16 * kMiB;

  // The window is `growth` times what a stream has read so far.
  explicit ReadAhead(uint64_t max_window = kMaxWindow, uint64_t growth = 4)
      : max_window_(max_window), growth_(growth) {}

  struct Plan {
    size_t stream = 0;
    uint64_t from = 0;
    uint64_t to = 0;
  };

  // Notes a read. The plan is empty unless the read continues a stream.
  Plan on_read(uint64_t offset, uint64_t length);

  // Fetching got only as far as `offset`; the stream's next read takes it up from there.
  void stopped_short(const Plan& plan, uint64_t offset);

 private:
  struct Stream {
    uint64_t position = 0;
    uint64_t fetched_to = 0;
    uint64_t bytes_read = 0;
    uint64_t last_used = 0;
  };

  uint64_t max_window_;
  uint64_t growth_;
  std::array<Stream, kStreams> streams_{};
  uint64_t reads_ = 0;
};

}  // namespace ckptfs::store
