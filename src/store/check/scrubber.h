#pragma once

#include <thread>

#include "ckptfs/base/background_task.h"
#include "ckptfs/base/load_gauge.h"
#include "store/read/chunk_loader.h"

namespace ckptfs::store {

// Reads every pack periodically, so that bit rot is mended or reported before a training job
// needs the data. A pass resumes after a restart. Thread-safe.
class Scrubber {
 public:
  static constexpr uint64_t kBytesPerSecond = 16 * kMiB;

  // `interval` is from the start of one pass to the next, and zero for never.
  Scrubber(const Backing& backing, ChunkLoader& loader, std::chrono::seconds interval);

 private:
  // Checks one pack, and returns how long to wait before the next.
  Result<std::chrono::milliseconds> step();
  Status load_state();
  Status save_state();
  Status check_pack(PackId id, const PackRecord& pack);
  Status check(const ChainLink& chunk);

  const Backing backing_;
  ChunkLoader& loader_;
  const std::chrono::seconds interval_;

  // Only the task uses these.
  std::optional<ScrubRecord> state_;

  uint64_t bytes_since_saving_ = 0;
  Buffer scratch_;

  BackgroundTask task_;
};

}  // namespace ckptfs::store
