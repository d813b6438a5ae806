#pragma once

#include "ckptfs/base/block_pool.h"
#include "ckptfs/base/buffer.h"

namespace ckptfs::store {

// Memory for a chunk that is being read. Large pieces are all of one size and are used again,
// since on the heap they fragment to twice their total. Thread-safe; must outlive what it gives.
class ChunkMemory {
 public:
  struct Room {
    std::shared_ptr<const void> owner;
    MutableBytes bytes;
  };

  // What room for this many plain bytes takes.
  static size_t cost(size_t size);

  // In huge pages, which the kernel copies from faster.
  Room for_plain(size_t size);
  std::shared_ptr<Buffer> for_stored(size_t size);

 private:
  BlockPool::Block take_block();
  std::unique_ptr<Buffer> take_spare();
  void keep(std::unique_ptr<Buffer> buffer);

  Mutex mutex_;
  std::vector<std::unique_ptr<BlockPool>> pools_ GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<Buffer>> spare_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::store
