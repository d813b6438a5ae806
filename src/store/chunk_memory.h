#pragma once

#include "ckptfs/base/buffer.h"
#include "ckptfs/base/mutex.h"
#include "records.h"

namespace ckptfs::store {

// Memory for a chunk that is being read. Large pieces are all of one size and are used again,
// since on the heap they fragment to twice their total. Thread-safe; must outlive what it gives.
class ChunkMemory {
 public:
  // What a buffer for this many bytes takes.
  static size_t cost(size_t size) { return size < kLarge ? size : kLargeCapacity; }

  std::shared_ptr<Buffer> take(size_t size) {
    if (size < kLarge) return std::make_shared<Buffer>();
    std::unique_ptr<Buffer> buffer = take_spare();
    buffer->resize(kLargeCapacity);
    return {buffer.release(), [this](Buffer* used) { keep(std::unique_ptr<Buffer>(used)); }};
  }

 private:
  static constexpr size_t kLarge = 256 * kKiB;
  static constexpr size_t kLargeCapacity = kMaxChunkSize + 2 * kIoAlignment;
  static constexpr size_t kMaxSpare = 16;

  std::unique_ptr<Buffer> take_spare() {
    Lock lock(mutex_);
    if (spare_.empty()) return std::make_unique<Buffer>();
    std::unique_ptr<Buffer> buffer = std::move(spare_.back());
    spare_.pop_back();
    return buffer;
  }

  void keep(std::unique_ptr<Buffer> buffer) {
    Lock lock(mutex_);
    if (spare_.size() < kMaxSpare) spare_.push_back(std::move(buffer));
  }

  Mutex mutex_;
  std::vector<std::unique_ptr<Buffer>> spare_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::store
