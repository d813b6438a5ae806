#include "disk_cache.h"

namespace ckptfs::remote {
namespace {

// More than a write needs, so that writers wait for uploads before they would be refused.
constexpr uint64_t kLeftFree = 128 * kMiB;

}  // namespace

void DiskCache::add(const std::string& name, uint64_t size, State place, uint64_t hash) {
  Lock lock(mutex_);
  const auto [item, is_new] = items_.emplace(name, Item{size, hash});
  if (!is_new) return;
  bytes_ += size;
  if (place == State::held) {
    held_bytes_ += size;
  } else {
    item->second.age = by_age_.insert(by_age_.end(), name);
  }
}

uint64_t DiskCache::hash_of(const std::string& name) {
  Lock lock(mutex_);
  const auto item = items_.find(name);
  return item == items_.end() ? 0 : item->second.hash;
}

void DiskCache::release(const std::string& name) {
  Lock lock(mutex_);
  const auto item = items_.find(name);
  if (item == items_.end() || item->second.age) return;
  held_bytes_ -= item->second.size;
  item->second.age = by_age_.insert(by_age_.end(), name);
}

DiskCache::State DiskCache::find(const std::string& name) {
  Lock lock(mutex_);
  const auto item = items_.find(name);
  if (item == items_.end()) return State::absent;
  if (!item->second.age) return State::held;
  by_age_.splice(by_age_.end(), by_age_, *item->second.age);
  return State::cached;
}

void DiskCache::drop(const std::string& name) {
  std::vector<std::string> taken;
  {
    Lock lock(mutex_);
    auto item = items_.lower_bound(name);
    while (item != items_.end() && item->first.starts_with(name)) {
      const bool meant = item->first == name || item->first[name.size()] == '.';
      item = meant && item->second.age ? take(item, taken) : std::next(item);
    }
  }
  remove_files(taken);
}

bool DiskCache::make_room(uint64_t bytes) {
  uint64_t free_bytes = space_.capacity().value_or(Capacity()).available_bytes;
  const auto fits = [&] { return bytes_ + bytes <= capacity_ && free_bytes >= bytes + kLeftFree; };
  std::vector<std::string> taken;
  bool fit = false;
  {
    Lock lock(mutex_);
    while (!(fit = fits()) && !by_age_.empty()) {
      const auto oldest = items_.find(by_age_.front());
      free_bytes += oldest->second.size;
      take(oldest, taken);
    }
  }
  remove_files(taken);
  return fit;
}

DiskCache::Items::iterator DiskCache::take(Items::iterator item, std::vector<std::string>& taken) {
  taken.push_back(item->first);
  bytes_ -= item->second.size;
  by_age_.erase(*item->second.age);
  return items_.erase(item);
}

// A file that cannot be removed is found again at the next opening.
void DiskCache::remove_files(const std::vector<std::string>& names) {
  for (const std::string& name : names) (void)disk_.remove(path_of(name));
}

}  // namespace ckptfs::remote
