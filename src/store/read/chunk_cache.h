#pragma once

#include <list>

#include "chunk_loader.h"
#include "store/model/chunk.h"

namespace ckptfs::store {

// An LRU cache of decoded chunks, and the threads that prefetch into it. Concurrent readers of a
// chunk share one load. Thread-safe.
class ChunkCache {
 public:
  ChunkCache(ChunkLoader& loader, uint64_t capacity);

  ChunkLoader& loader() { return loader_; }

  Result<SharedBytes> get(const Digest& digest);

  // False if half of the cache is taken by chunks fetched ahead that nobody has read yet.
  bool prefetch(const Chunk::Location& place, uint64_t size_hint);

  void clear();

  uint64_t hits() const { return hits_; }
  uint64_t misses() const { return misses_; }

 private:
  // Guarded by the cache's mutex.
  struct Slot {
    Digest digest;
    uint64_t charge = 0;
    bool unread = false;
    bool started = false;
    std::optional<Result<SharedBytes>> outcome;
  };
  using Slots = std::list<std::shared_ptr<Slot>>;

  std::shared_ptr<Slot> add(const Digest& digest) REQUIRES(mutex_);
  void set_charge(Slot& slot, uint64_t bytes, bool unread) REQUIRES(mutex_);
  void evict(const Digest& digest) REQUIRES(mutex_);
  void load_unless_started(Slot& slot) EXCLUDES(mutex_);

  ChunkLoader& loader_;
  const uint64_t capacity_;
  std::atomic<uint64_t> hits_ = 0;
  std::atomic<uint64_t> misses_ = 0;
  Mutex mutex_;
  Condition loaded_;
  Slots by_age_ GUARDED_BY(mutex_);  // Oldest first.
  std::unordered_map<Digest, Slots::iterator> by_digest_ GUARDED_BY(mutex_);
  uint64_t bytes_ GUARDED_BY(mutex_) = 0;
  uint64_t unread_bytes_ GUARDED_BY(mutex_) = 0;
  ThreadPool prefetchers_;
};

}  // namespace ckptfs::store
