#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/mutex.h"
#include "ckptfs/base/spare_cpu.h"

namespace ckptfs {

// How hard programs are using the mount. All background work asks here whether to give way.
// Thread-safe.
class LoadGauge {
 public:
  // Each time this many bytes have moved, the mount is in use for kQuiet. A log's trickle therefore
  // counts for almost nothing.
  static constexpr uint64_t kStep = 256 * kKiB;
  static constexpr std::chrono::milliseconds kQuiet{300};

  void note_read(uint64_t bytes) { note(reads_, bytes); }
  void note_write(uint64_t bytes) { note(writes_, bytes); }
  // Counts bytes moving from the write buffer to a pack. A save lasts until they are packed.
  void note_packing(uint64_t bytes) { note(packing_, bytes); }

  // Uploads and repacking yield only to saves, so that constant reads cannot starve them.
  bool is_saving() const { return is_active(writes_) || is_active(packing_); }
  // Deltas and scrubbing yield to both saves and reads.
  bool is_busy() const { return is_saving() || is_active(reads_); }
  // See SpareCpu.
  bool has_spare_cpu() {
    Lock lock(mutex_);
    return spare_cpu_.is_left(process_cpu_seconds());
  }

  uint64_t read_bytes() const { return reads_.bytes; }
  uint64_t written_bytes() const { return writes_.bytes; }

 private:
  struct Flow {
    std::atomic<uint64_t> bytes = 0;
    std::atomic<Deadline> active_until;
  };

  static void note(Flow& flow, uint64_t bytes) {
    const uint64_t before = flow.bytes.fetch_add(bytes);
    if (before / kStep != (before + bytes) / kStep) flow.active_until = after(kQuiet);
  }
  static bool is_active(const Flow& flow) { return now() < flow.active_until.load(); }

  Flow reads_;
  Flow writes_;
  Flow packing_;
  Mutex mutex_;
  SpareCpu spare_cpu_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs
