#pragma once

#include <array>
#include <unordered_map>
#include <unordered_set>

#include "ckptfs/base/ids.h"
#include "ckptfs/base/mutex.h"
#include "ckptfs/kv/engine.h"

namespace ckptfs::fs {

// Counts the kernel's and the handles' references to each inode, and frees an orphan when none is
// left. Its size is bounded by the kernel's inode cache. Thread-safe.
class InodeReferences {
 public:
  // A successor has not seen the kernel's earlier lookups.
  InodeReferences(kv::Engine& engine, bool reaps, bool is_successor)
      : engine_(engine), reaps_(reaps), is_successor_(is_successor) {}

  void remember(InodeId id);
  void forget(InodeId id, uint64_t times);
  void open(InodeId id);
  void close(InodeId id);

  // The inode has lost its last name. Does nothing for a null id.
  void orphaned(InodeId id, bool by_the_kernel);
  // Frees every orphan that is not open. Call only before the first request or after the last.
  Status reap_all();

 private:
  // Ids are allocated in order, so grouped counts take only about 8 bytes per inode.
  static constexpr uint64_t kGroupSize = 32;
  using Group = std::array<uint64_t, kGroupSize>;

  bool is_held(InodeId id) const REQUIRES(mutex_);
  void reap_unless_held(InodeId id);

  kv::Engine& engine_;
  const bool reaps_;
  const bool is_successor_;
  Mutex mutex_;
  std::unordered_map<uint64_t, Group> lookups_ GUARDED_BY(mutex_);
  std::unordered_map<InodeId, uint64_t> handles_ GUARDED_BY(mutex_);
  std::unordered_set<InodeId> orphans_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::fs
