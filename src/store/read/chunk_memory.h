#pragma once

#include "ckptfs/base/block_pool.h"
#include "ckptfs/base/buffer.h"

namespace ckptfs::store {

// Memory for chunks being read. Large pieces have one size and are reused, since on the heap they
// fragment to twice their total. They use huge pages: the kernel copies from those faster, and a
// direct read into small pages takes one slot of a virtual disk's queue per page, leaving room for
// only one read at a time. Thread-safe; must outlive the memory that it hands out.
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

  // The memory that for_plain() uses for `size` bytes.
  static size_t cost(size_t size);

  Room for_plain(size_t size);
  Scratch for_stored();
  // Gives back what is not in use.
  void trim();

 private:
  // Block pools created on demand. take() returns null once all are in use.
  class Pools {
   public:
    Pools(size_t block_size, size_t max_pools) : block_size_(block_size), max_pools_(max_pools) {}
    BlockPool::Block take();
    void trim();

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
