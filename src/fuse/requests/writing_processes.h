#pragma once

#include <sys/types.h>

#include <unordered_map>
#include <unordered_set>

#include "ckptfs/base/handover.h"

namespace ckptfs::fuse {

// The processes that have changed anything in the mount, which it waits for when it is told to
// stop. Thread-safe.
class WritingProcesses {
 public:
  // Past this many that live, others count as one that cannot be seen.
  static constexpr size_t kMaxProcesses = 65536;

  explicit WritingProcesses(Handover& handover);

  // `thread` is blocked in its request. Zero stands for another pid namespace, and lives for ever.
  void note(pid_t thread);
  // The ids of some that still live.
  std::vector<pid_t> living(size_t limit);

 private:
  void forget_ended(size_t enough_living) REQUIRES(mutex_);

  Handover& handover_;
  Mutex mutex_;
  std::map<pid_t, uint64_t> fingerprints_ GUARDED_BY(mutex_);
  size_t forget_at_ GUARDED_BY(mutex_) = 0;
  // Noted lately. Too short a time for an id to be used again.
  std::unordered_set<pid_t> recent_threads_ GUARDED_BY(mutex_);
  Deadline recent_until_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::fuse
