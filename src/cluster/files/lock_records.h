#pragma once

#include "ckptfs/fs/locks.h"
#include "ckptfs/kv/coordinator.h"

namespace ckptfs::cluster {

// The locks on a file are one record. Those of a mount that has gone count for nothing.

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

// Lets `change` work on those of living mounts, and saves the outcome if that is new.
Status change_locks(kv::Transaction& transaction, kv::Coordinator& coordinator, InodeId id,
                    const std::function<Status(HeldLocks&)>& change);

// Gives the range of `wanted` that mode, for its owner.
void apply_lock(HeldLocks& locks, const HeldLock& wanted);

}  // namespace ckptfs::cluster
