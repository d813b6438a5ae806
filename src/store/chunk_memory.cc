#include "chunk_memory.h"

#include "records.h"

namespace ckptfs::store {
namespace {

constexpr size_t kLarge = 256 * kKiB;
constexpr size_t kMaxSpare = 16;
// Pools are made as they are needed, until they would hold the cache. The rest is on the heap.
constexpr size_t kBlocksPerPool = 16;
constexpr size_t kMaxPools = 7;

}  // namespace

size_t ChunkMemory::cost(size_t size) { return size < kLarge ? size : kMaxChunkSize; }

ChunkMemory::Room ChunkMemory::for_plain(size_t size) {
  if (size >= kLarge && size <= kMaxChunkSize) {
    if (const BlockPool::Block block = take_block()) return {block, {block.get(), size}};
  }
  const std::shared_ptr<Buffer> buffer = for_stored(size);
  return {buffer, buffer->resize(size)};
}

std::shared_ptr<Buffer> ChunkMemory::for_stored(size_t size) {
  if (size < kLarge) return std::make_shared<Buffer>();
  std::unique_ptr<Buffer> buffer = take_spare();
  buffer->resize(kMaxChunkSize + 2 * kIoAlignment);
  return {buffer.release(), [this](Buffer* used) { keep(std::unique_ptr<Buffer>(used)); }};
}

BlockPool::Block ChunkMemory::take_block() {
  Lock lock(mutex_);
  for (size_t index = 0; index < kMaxPools; ++index) {
    if (index == pools_.size()) {
      auto pool = BlockPool::create(kMaxChunkSize, kBlocksPerPool);
      if (!pool) break;
      pools_.push_back(std::move(*pool));
    }
    if (const auto blocks = pools_[index]->take(1, {}); !blocks.empty()) return blocks.front();
  }
  return nullptr;
}

std::unique_ptr<Buffer> ChunkMemory::take_spare() {
  Lock lock(mutex_);
  if (spare_.empty()) return std::make_unique<Buffer>();
  std::unique_ptr<Buffer> buffer = std::move(spare_.back());
  spare_.pop_back();
  return buffer;
}

void ChunkMemory::keep(std::unique_ptr<Buffer> buffer) {
  Lock lock(mutex_);
  if (spare_.size() < kMaxSpare) spare_.push_back(std::move(buffer));
}

}  // namespace ckptfs::store
