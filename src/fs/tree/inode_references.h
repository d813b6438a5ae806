#pragma once

#include <array>
#include <unordered_map>
#include <unordered_set>

#include "ckptfs/base/mutex.h"
#include "ckptfs/fs/records.h"

namespace ckptfs::fs {

// Counts who holds each inode, the kernel or a handle, and reaps an orphan when nobody does. The
// kernel's inode cache bounds it. Thread-safe.
class InodeReferences {
 public:
  InodeReferences(kv::Engine& engine, bool reaps) : engine_(engine), reaps_(reaps) {}

  void hold(InodeId id);
  void release(InodeId id, uint64_t times = 1);

  // The inode has lost its last name. Does nothing for a null id.
  void orphaned(InodeId id);

  // For when nothing can be held: before the first request and after the last.
  Status reap_all();

 private:
  // Ids are handed out in order, so counting them in groups takes about 8 bytes for each.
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
