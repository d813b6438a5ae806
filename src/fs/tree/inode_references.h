#pragma once

#include <array>
#include <unordered_map>
#include <unordered_set>

#include "ckptfs/base/mutex.h"
#include "ckptfs/fs/records.h"

namespace ckptfs::fs {

// Counts the kernel's and the handles' references to each inode, and frees an orphan when none is
// left. Its size is bounded by the kernel's inode cache. Thread-safe.
class InodeReferences {
 public:
  InodeReferences(kv::Engine& engine, bool reaps) : engine_(engine), reaps_(reaps) {}

  void hold(InodeId id);
  void release(InodeId id, uint64_t times = 1);

  // The inode has lost its last name. Does nothing for a null id.
  void orphaned(InodeId id);

  // Frees every orphan. Call only before the first request or after the last.
  Status reap_all();

 private:
  // Ids are allocated in order, so grouped counts take only about 8 bytes per inode.
  static constexpr uint64_t kGroupSize = 32;
  using Group = std::array<uint64_t, kGroupSize>;

  void reap_now(InodeId id);

  kv::Engine& engine_;
  const bool reaps_;
  Mutex mutex_;
  std::unordered_map<uint64_t, Group> holds_ GUARDED_BY(mutex_);
  std::unordered_set<InodeId> held_orphans_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::fs
