#include "chunk_memory.h"

#include "store/model/records.h"

namespace ckptfs::store {
namespace {

constexpr size_t kLarge = 256 * kKiB;
constexpr size_t kBlocksPerPool = 16;
// Enough to hold the cache. The rest is on the heap.
constexpr size_t kPlainPools = 7;
// A direct read is widened at both ends. A pool of these is a whole number of huge pages.
constexpr size_t kStoredBlockSize = kMaxChunkSize + 128 * kKiB;

}  // namespace

ChunkMemory::ChunkMemory() : plain_(kMaxChunkSize, kPlainPools), stored_(kStoredBlockSize, 1) {}

size_t ChunkMemory::cost(size_t size) { return size < kLarge ? size : kMaxChunkSize; }

ChunkMemory::Room ChunkMemory::for_plain(size_t size) {
  if (size >= kLarge && size <= kMaxChunkSize) {
    if (const BlockPool::Block block = plain_.take()) return {block, {block.get(), size}};
  }
  const auto buffer = std::make_shared<Buffer>();
  buffer->resize(cost(size));  // Large pieces have one size on the heap too.
  return {buffer, buffer->resize(size)};
}

ChunkMemory::Scratch ChunkMemory::for_stored() {
  const BlockPool::Block block = stored_.take();
  return {block, block ? Buffer({block.get(), kStoredBlockSize}) : Buffer()};
}

void ChunkMemory::trim() {
  plain_.trim();
  stored_.trim();
}

void ChunkMemory::Pools::trim() {
  Lock lock(mutex_);
  for (const auto& pool : pools_) pool->trim();
}

BlockPool::Block ChunkMemory::Pools::take() {
  Lock lock(mutex_);
  for (size_t index = 0; index < max_pools_; ++index) {
    if (index == pools_.size()) {
      auto pool = BlockPool::create(block_size_, kBlocksPerPool);
      if (!pool) break;
      pools_.push_back(std::move(*pool));
    }
    if (const auto blocks = pools_[index]->take(1, {}); !blocks.empty()) return blocks.front();
  }
  return nullptr;
}

}  // namespace ckptfs::store
