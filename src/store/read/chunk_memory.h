#pragma once

#include "ckptfs/base/block_pool.h"
#include "ckptfs/base/buffer.h"

namespace ckptfs::store {

// Memory for a chunk that is being read. Large pieces are all of one size and are used again,
// since on the heap they fragment to twice their total. They lie in huge pages: the kernel copies
// from those faster, and a direct read into small ones takes a slot of a virtual disk's queue for
// each page, which leaves room for one read at a time. Thread-safe; must outlive what it gives.
class ChunkMemory {
 public:
  struct Room {
    std::shared_ptr<const void> owner;
    MutableBytes bytes;
  };

  struct Scratch {
    BlockPool::Block block;
    Buffer buffer;
  };

  ChunkMemory();

  // What room for this many plain bytes takes.
  static size_t cost(size_t size);

  Room for_plain(size_t size);
  Scratch for_stored();

 private:
  // Pools that are made as they are needed. Once all are in use, it gives nothing.
  class Pools {
   public:
    Pools(size_t block_size, size_t max_pools) : block_size_(block_size), max_pools_(max_pools) {}
    BlockPool::Block take();

   private:
    const size_t block_size_;
    const size_t max_pools_;
    Mutex mutex_;
    std::vector<std::unique_ptr<BlockPool>> pools_ GUARDED_BY(mutex_);
  };

  Pools plain_;
  Pools stored_;
};

}  // namespace ckptfs::store
