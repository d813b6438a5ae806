#pragma once

#include <list>
#include <map>
#include <optional>

#include "ckptfs/base/disk_space.h"

namespace ckptfs::remote {

// An LRU index of the cache's files: whole packs, and pieces whose names begin with their pack's.
// Held files, whose commits are not shipped yet, are never evicted. Thread-safe.
class DiskCache {
 public:
  enum class State { absent, cached, held };

  DiskCache(Disk& disk, std::string directory, DiskSpace& space)
      : disk_(disk), directory_(std::move(directory)), space_(space) {}

  std::string path_of(const std::string& name) const { return directory_ + "/" + name; }
  void set_capacity(uint64_t bytes) { capacity_ = bytes; }

  void add(const std::string& name, uint64_t size, State place, uint64_t hash = 0);
  uint64_t hash_of(const std::string& name);
  void release(const std::string& name);

  // Counts as a use.
  State find(const std::string& name);
  bool contains(const std::string& name) {
    Lock lock(mutex_);
    return items_.contains(name);
  }

  // Removes the file and its pieces, unless they are held.
  void drop(const std::string& name);

  // Evicts until that many more bytes fit, in the capacity and on the disk. False if they do not.
  bool make_room(uint64_t bytes);

  uint64_t capacity() const { return capacity_; }
  uint64_t bytes() const { return bytes_; }
  uint64_t held_bytes() const { return held_bytes_; }

 private:
  struct Item {
    uint64_t size = 0;
    uint64_t hash = 0;
    std::optional<std::list<std::string>::iterator> age;  // None while the file is held.
  };
  using Items = std::map<std::string, Item>;

  Items::iterator take(Items::iterator item, std::vector<std::string>& taken) REQUIRES(mutex_);
  void remove_files(const std::vector<std::string>& names);

  Disk& disk_;
  const std::string directory_;
  DiskSpace& space_;
  std::atomic<uint64_t> capacity_ = 0;
  std::atomic<uint64_t> bytes_ = 0;
  std::atomic<uint64_t> held_bytes_ = 0;
  Mutex mutex_;
  Items items_ GUARDED_BY(mutex_);
  std::list<std::string> by_age_ GUARDED_BY(mutex_);  // Oldest first.
};

}  // namespace ckptfs::remote
