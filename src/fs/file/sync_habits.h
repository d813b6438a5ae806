#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ckptfs/base/mutex.h"
#include "ckptfs/fs/records.h"

namespace ckptfs::fs {

// How writers have been seen to use fsync. Copying a save to the spool only delays a writer that is
// about to wait for it to be durable. Forgets all once it knows 1,024 writers. Thread-safe.
class SyncHabits {
 public:
  void note_sync_before_close(WriterId writer);
  bool syncs_before_close(WriterId writer) const;

  // For large files only. A close ends its thread's habit, and a prompt sync by the same thread
  // starts it: one that leaves the syncing to another means not to wait.
  void note_close(pid_t thread, InodeId file);
  // Returns whether that started the habit.
  bool note_sync(pid_t thread, InodeId file);
  bool syncs_after_close(pid_t thread) const;

 private:
  struct Close {
    InodeId file;
    Deadline time;
    bool was_synced = false;
  };

  mutable Mutex mutex_;
  std::unordered_set<WriterId> syncing_before_close_ GUARDED_BY(mutex_);
  std::unordered_map<pid_t, Close> last_closes_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::fs
