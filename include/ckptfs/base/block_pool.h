#pragma once

#include <memory>
#include <vector>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/mutex.h"
#include "ckptfs/base/result.h"

namespace ckptfs {

// A fixed number of equal blocks in one mapping. Thread-safe; must outlive its blocks.
class BlockPool {
 public:
  using Block = std::shared_ptr<uint8_t>;  // Returns to the pool with its last holder.

  // A block takes memory only from its first use.
  static Result<std::unique_ptr<BlockPool>> create(size_t block_size, size_t block_count);
  ~BlockPool();

  // Returns `count` blocks, or none if that many are not free by the deadline. Blocks are handed
  // out round-robin in address order, so one writer's blocks are mostly contiguous. The round grows
  // only while over half of it is in use.
  std::vector<Block> take(size_t count, Deadline deadline);

  // Returns whether that many blocks were free by the deadline.
  bool wait_for_free(size_t count, Deadline deadline);
  // Gives the memory of the free blocks back to the system.
  void trim();

  size_t block_size() const { return block_size_; }
  size_t capacity() const { return memory_.size(); }
  size_t bytes_in_use() const;

 private:
  BlockPool(MutableBytes memory, size_t block_size);
  void give_back(uint8_t* block);

  const MutableBytes memory_;
  const size_t block_size_;
  mutable Mutex mutex_;
  Condition freed_;
  std::vector<bool> in_use_ GUARDED_BY(mutex_);
  size_t free_count_ GUARDED_BY(mutex_);
  size_t next_ GUARDED_BY(mutex_) = 0;
  size_t round_ GUARDED_BY(mutex_) = 0;  // How many blocks take turns.
};

}  // namespace ckptfs
