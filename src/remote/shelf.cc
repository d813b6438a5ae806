#include "shelf.h"

namespace ckptfs::remote {
namespace {

// More than a write needs, so that writers wait for uploads before they would be refused.
constexpr uint64_t kLeftFree = 128 * kMiB;

}  // namespace

void Shelf::add(const std::string& name, uint64_t size, Place place, uint64_t hash) {
  Lock lock(mutex_);
  const auto [item, is_new] = items_.emplace(name, Item{size, hash});
  if (!is_new) return;
  bytes_ += size;
  if (place == Place::held) {
    held_bytes_ += size;
  } else {
    item->second.age = by_age_.insert(by_age_.end(), name);
  }
}

uint64_t Shelf::hash_of(const std::string& name) {
  Lock lock(mutex_);
  const auto item = items_.find(name);
  return item == items_.end() ? 0 : item->second.hash;
}

void Shelf::release(const std::string& name) {
  Lock lock(mutex_);
  const auto item = items_.find(name);
  if (item == items_.end() || item->second.age) return;
  held_bytes_ -= item->second.size;
  item->second.age = by_age_.insert(by_age_.end(), name);
}

Shelf::Place Shelf::find(const std::string& name) {
  Lock lock(mutex_);
  const auto item = items_.find(name);
  if (item == items_.end()) return Place::absent;
  if (!item->second.age) return Place::held;
  by_age_.splice(by_age_.end(), by_age_, *item->second.age);
  return Place::cached;
}

void Shelf::drop(const std::string& name) {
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

bool Shelf::make_room(uint64_t bytes) {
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

Shelf::Items::iterator Shelf::take(Items::iterator item, std::vector<std::string>& taken) {
  taken.push_back(item->first);
  bytes_ -= item->second.size;
  by_age_.erase(*item->second.age);
  return items_.erase(item);
}

// One that stays is found again at the next opening.
void Shelf::remove_files(const std::vector<std::string>& names) {
  for (const std::string& name : names) (void)disk_.remove(path_of(name));
}

}  // namespace ckptfs::remote
