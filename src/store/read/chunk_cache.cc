#include "chunk_cache.h"

#include <algorithm>

#include "ckptfs/base/cancellation.h"

namespace ckptfs::store {
namespace {

// The minimum charge bounds the number of slots.
uint64_t charge_for(uint64_t size) { return std::max(ChunkMemory::cost(size), 2 * kIoAlignment); }

}  // namespace

// More threads than cores, so that some decode while others wait for the disk.
ChunkCache::ChunkCache(ChunkLoader& loader, uint64_t capacity)
    : loader_(loader),
      capacity_(capacity),
      prefetchers_("ckptfs-prefetch", std::clamp(2 * usable_cores(), 4U, 16U),
                   ThreadPool::Priority::batch) {}

Result<SharedBytes> ChunkCache::get(const Digest& digest) {
  // A cancelled caller bypasses the cache, so that its failure is not shared with other readers.
  if (loader_.prefetch_bytes() > 0 && Cancellation::of_this_thread().is_cancelled())
    return loader_.load(digest);
  std::shared_ptr<Slot> slot;
  {
    Lock lock(mutex_);
    if (const auto found = by_digest_.find(digest); found != by_digest_.end()) {
      ++hits_;
      by_age_.splice(by_age_.end(), by_age_, found->second);
      slot = *found->second;
      set_charge(*slot, slot->charge, false);
      if (slot->outcome) return *slot->outcome;
    } else {
      ++misses_;
      slot = add(digest);
    }
  }
  load_unless_started(*slot);  // Do not queue behind other prefetches.
  Lock lock(mutex_);
  while (!slot->outcome) loaded_.wait(mutex_);
  return *slot->outcome;
}

bool ChunkCache::prefetch(const Chunk::Location& place, uint64_t size_hint) {
  Lock lock(mutex_);
  if (by_digest_.contains(place.digest)) return true;
  if (unread_bytes_ + size_hint > capacity_ / 2) return false;
  const std::shared_ptr<Slot> slot = add(place.digest);
  set_charge(*slot, charge_for(size_hint), true);
  prefetchers_.submit([this, wanted = std::weak_ptr(slot), pin = place.pin] {
    if (const std::shared_ptr<Slot> alive = wanted.lock()) load_unless_started(*alive);
  });
  return true;
}

void ChunkCache::clear() {
  Lock lock(mutex_);
  while (!by_age_.empty()) evict(by_age_.front()->digest);
}

std::shared_ptr<ChunkCache::Slot> ChunkCache::add(const Digest& digest) {
  by_age_.push_back(std::make_shared<Slot>(Slot{.digest = digest}));
  by_digest_.emplace(digest, std::prev(by_age_.end()));
  return by_age_.back();
}

void ChunkCache::set_charge(Slot& slot, uint64_t bytes, bool unread) {
  bytes_ += bytes - slot.charge;
  unread_bytes_ += (unread ? bytes : 0) - (slot.unread ? slot.charge : 0);
  slot.charge = bytes;
  slot.unread = unread;
}

void ChunkCache::evict(const Digest& digest) {
  const auto found = by_digest_.extract(digest);
  set_charge(**found.mapped(), 0, false);
  by_age_.erase(found.mapped());
}

void ChunkCache::load_unless_started(Slot& slot) {
  {
    Lock lock(mutex_);
    if (std::exchange(slot.started, true)) return;
  }
  Result<SharedBytes> outcome = loader_.load(slot.digest);
  Lock lock(mutex_);
  const auto found = by_digest_.find(slot.digest);
  if (found != by_digest_.end() && found->second->get() == &slot) {
    if (outcome) {
      set_charge(slot, charge_for(outcome->bytes.size()), slot.unread);
    } else {
      evict(slot.digest);  // It may be repaired before the next read.
    }
  }
  slot.outcome = std::move(outcome);
  while (bytes_ > capacity_) evict(by_age_.front()->digest);
  loaded_.notify_all();
}

}  // namespace ckptfs::store
