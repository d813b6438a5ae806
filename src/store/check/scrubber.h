#pragma once

#include <thread>

#include "ckptfs/base/alarm.h"
#include "store/read/chunk_loader.h"
#include "store/traffic.h"

namespace ckptfs::store {

// Reads every chunk now and then, so that rot is marked and reported before a resume meets it. A
// pass goes on where it was after a restart. Thread-safe.
class Scrubber {
 public:
  static constexpr uint64_t kBytesPerSecond = 16 * kMiB;

  // It waits for a second whenever `traffic` has grown by much.
  Scrubber(const Backing& backing, ChunkLoader& loader, const Traffic& traffic)
      : backing_(backing), loader_(loader), traffic_(traffic) {}
  ~Scrubber();

  void run_in_background(std::chrono::seconds interval);

 private:
  // Returns how long to wait before the next.
  Result<std::chrono::milliseconds> step(std::chrono::seconds interval);
  Status load_state();
  Status save_state();
  Status check(const ChainLink& chunk);

  const Backing backing_;
  ChunkLoader& loader_;
  const Traffic& traffic_;
  Alarm alarm_{std::chrono::seconds(1)};
  std::thread thread_;

  // The thread's own.
  std::optional<ScrubRecord> state_;
  uint64_t traffic_seen_ = 0;
  uint64_t bytes_since_saving_ = 0;
  Buffer scratch_;
};

}  // namespace ckptfs::store
