#include "ckptfs/base/block_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "ckptfs/base/units.h"

namespace ckptfs {

Result<std::unique_ptr<BlockPool>> BlockPool::create(size_t block_size, size_t block_count) {
  const size_t size = block_size * block_count;
  void* address = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) {
    return fail_errno(errno, fmt::format("cannot allocate {} of memory", format_size(size)));
  }
  // Advice only. Without DONTFORK, starting fusermount3 would make every page fault again.
  for (int advice : {MADV_HUGEPAGE, MADV_DONTFORK, MADV_DONTDUMP}) ::madvise(address, size, advice);
  const MutableBytes memory(static_cast<uint8_t*>(address), size);

  return std::unique_ptr<BlockPool>(new BlockPool(memory, block_size));
}

BlockPool::BlockPool(MutableBytes memory, size_t block_size)
    : memory_(memory),
      block_size_(block_size),
      in_use_(memory.size() / block_size),
      free_count_(in_use_.size()) {}

BlockPool::~BlockPool() {
  CHECK(bytes_in_use() == 0);
  ::munmap(memory_.data(), memory_.size());
}

std::vector<BlockPool::Block> BlockPool::take(size_t count, Deadline deadline) {
  std::vector<Block> blocks;
  blocks.reserve(count);
  Lock lock(mutex_);
  while (free_count_ < count) {
    if (!freed_.wait_until(mutex_, deadline)) return blocks;
  }
  const size_t wanted = in_use_.size() - free_count_ + count;
  for (; blocks.size() < count; ++next_) {
    if (next_ == round_ && (round_ >= 2 * wanted || round_ == in_use_.size())) next_ = 0;
    round_ = std::max(round_, next_ + 1);
    if (in_use_[next_]) continue;
    in_use_[next_] = true;
    blocks.emplace_back(&memory_[next_ * block_size_],
                        [this](uint8_t* block) { give_back(block); });
  }
  free_count_ -= count;
  return blocks;
}

bool BlockPool::wait_for_free(size_t count, Deadline deadline) {
  Lock lock(mutex_);
  while (free_count_ < count && freed_.wait_until(mutex_, deadline)) {
  }
  return free_count_ >= count;
}

void BlockPool::trim() {
  Lock lock(mutex_);
  for (auto from = in_use_.begin(); from != in_use_.end();) {
    const auto to = std::find(from, in_use_.end(), true);
    ::madvise(&memory_[(from - in_use_.begin()) * block_size_], (to - from) * block_size_,
              MADV_DONTNEED);
    from = std::find(to, in_use_.end(), false);
  }
  next_ = round_ = 0;
}

size_t BlockPool::bytes_in_use() const {
  Lock lock(mutex_);
  return memory_.size() - free_count_ * block_size_;
}

void BlockPool::give_back(uint8_t* block) {
  Lock lock(mutex_);
  in_use_[(block - memory_.data()) / block_size_] = false;
  ++free_count_;
  freed_.notify_all();
}

}  // namespace ckptfs
