#pragma once

#include "ckptfs/base/mutex.h"
#include "ckptfs/fs/types.h"

namespace ckptfs::fs {

// A cache of a filesystem's answers, such as the kernel's. Is told of changes it did not make.
class Cache {
 public:
  virtual ~Cache() = default;

  virtual void attributes_changed(InodeId id) = 0;
  // A length of 0 reaches to the end.
  virtual void bytes_changed(InodeId id, uint64_t offset, uint64_t length) = 0;
  virtual void file_grew(InodeId id, uint64_t size, uint8_t last_byte) = 0;
  virtual void entry_removed(const Place& place) = 0;
};

// Forwards invalidations to the connected cache, if any. Thread-safe. All but attributes_changed()
// may wait for other requests, so their callers must hold no lock.
class CacheNotices {
 public:
  // Null disconnects. Waits until no notice is being delivered.
  void connect(Cache* cache) {
    Lock lock(mutex_);
    cache_ = cache;
    while (under_way_ > 0) delivered_.wait(mutex_);
  }

  void attributes_changed(InodeId id) {
    deliver([&](Cache& cache) { cache.attributes_changed(id); });
  }
  void bytes_changed(InodeId id, uint64_t offset, uint64_t length) {
    deliver([&](Cache& cache) { cache.bytes_changed(id, offset, length); });
  }
  void file_grew(InodeId id, uint64_t size, uint8_t last_byte) {
    deliver([&](Cache& cache) { cache.file_grew(id, size, last_byte); });
  }
  void entry_removed(const Place& place) {
    deliver([&](Cache& cache) { cache.entry_removed(place); });
  }

 private:
  // Delivers without the lock: the cache may wait for a request that sends a notice of its own.
  template <class Notice>
  void deliver(const Notice& notice) {
    Cache* cache = nullptr;
    {
      Lock lock(mutex_);
      cache = cache_;
      if (cache == nullptr) return;
      ++under_way_;
    }
    notice(*cache);
    Lock lock(mutex_);
    if (--under_way_ == 0) delivered_.notify_all();
  }

  Mutex mutex_;
  Condition delivered_;
  Cache* cache_ GUARDED_BY(mutex_) = nullptr;
  size_t under_way_ GUARDED_BY(mutex_) = 0;
};

}  // namespace ckptfs::fs
