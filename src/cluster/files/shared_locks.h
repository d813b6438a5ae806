#pragma once

#include <set>

#include "ckptfs/cluster/shared_tree.h"
#include "lock_records.h"

namespace ckptfs::cluster {

class SharedLocks final : public fs::Locks {
 public:
  SharedLocks(SharedEngine& engine, fs::LiveFilesystem& files, int max_waiters)
      : engine_(engine), files_(files), max_waiters_(max_waiters) {}

  // Finds the locks that this mount's last daemon took.
  Status recall();

  Result<std::optional<fs::FileLock>> test(InodeId id, const fs::FileLock& wanted) override;
  Status set(InodeId id, const fs::FileLock& wanted, const std::function<bool()>& waits) override;
  Status release_owner(InodeId id, uint64_t owner, uint64_t handle) override;
  void release_handle(InodeId id, uint64_t handle) override;

  // Retries the releases that failed while the database was unreachable.
  Status release_leftovers();

 private:
  struct Use {
    InodeId id;
    uint64_t handle = 0;
    uint64_t owner = 0;
    bool is_flock = false;
    auto operator<=>(const Use&) const = default;
  };

  enum class Outcome { set, blocked, blocked_by_closing };

  Status commit_if_exclusive(InodeId id, const fs::FileLock& owner);
  Result<Outcome> try_set(InodeId id, const fs::FileLock& wanted);
  Status wait_and_set(InodeId id, const fs::FileLock& wanted, const std::function<bool()>& waits);
  Status change(InodeId id, const std::function<Status(HeldLocks&)>& edit);
  Status drop_those_of(InodeId id, uint64_t handle);
  bool forget_uses(InodeId id, const std::function<bool(const Use&)>& which);

  SharedEngine& engine_;
  fs::LiveFilesystem& files_;
  const int max_waiters_;
  std::atomic<int> waiters_ = 0;
  Mutex mutex_;
  std::set<Use> uses_ GUARDED_BY(mutex_);  // Possible lock holders; other closes skip the database.
  std::set<Use> leftovers_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::cluster
