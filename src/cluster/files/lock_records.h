#pragma once

#include "ckptfs/fs/locks.h"
#include "ckptfs/kv/coordinator.h"

namespace ckptfs::cluster {

// All locks on a file are in one record. Locks of mounts that have left are ignored.

struct HeldLock {
  uint64_t member = 0;
  fs::FileLock lock;
  bool closing = false;  // A descriptor of its handle has been closed, and may have been the last.

  bool has_owner_of(const HeldLock& other) const {
    return member == other.member && lock.owner == other.lock.owner &&
           lock.is_flock == other.lock.is_flock;
  }
  bool blocks(const HeldLock& wanted) const;
};
using HeldLocks = std::vector<HeldLock>;

Result<HeldLocks> decode_locks(std::string_view value);

// Runs `change` on the live mounts' locks on the file, and saves the result if it differs.
Status change_locks(kv::Transaction& transaction, kv::Coordinator& coordinator, InodeId id,
                    const std::function<Status(HeldLocks&)>& change);

// Sets the owner's lock on the range of `wanted` to its mode, splitting and merging ranges.
void apply_lock(HeldLocks& locks, const HeldLock& wanted);

}  // namespace ckptfs::cluster
