#pragma once

#include <thread>
#include <unordered_map>

#include "ckptfs/base/background_task.h"
#include "fs/tree/inode_references.h"
#include "open_file.h"
#include "sync_habits.h"

namespace ckptfs::fs {

using OpenFilePtr = std::shared_ptr<OpenFile>;

// The table of open files, and the commits that no handle triggers itself. Its size is bounded by
// the descriptor limits of the processes that open files. Thread-safe.
class OpenFiles {
 public:
  OpenFiles(const Services& services, InodeReferences& references);
  void start() { logs_.start(); }
  void stop() { logs_.stop(); }

  // Each acquire() that succeeds needs its release().
  Result<OpenFilePtr> acquire(InodeId id);
  void release(const OpenFilePtr& file);

  OpenFilePtr find(InodeId id) const;
  std::vector<OpenFilePtr> uncommitted() const;

  // Queues the commit of a file that its writer has closed, but whose release request may arrive
  // after that writer's next change. The file is due until it commits or is written again.
  void mark_due(const OpenFilePtr& file);
  Status clear_due(const OpenFilePtr& file);

  // Commits the due files. Call before every other change, with no lock held.
  Status commit_due();

  // Commits the due files first, to keep the order.
  Status commit(const OpenFilePtr& file, OpenFile::Commit kind = OpenFile::Commit::finished,
                bool before_sync = false);

  SyncHabits& sync_habits() { return sync_habits_; }

  void watch_for_logs() { logs_.wake(); }

 private:
  struct Slot {
    OpenFilePtr file;
    size_t users = 0;
    size_t closers = 0;  // Last users still closing the file. A new opener shares it with them.
  };

  bool drop_user(InodeId id);
  bool drop_closer(const OpenFilePtr& file);
  Status commit_logs();

  const Services services_;
  InodeReferences& references_;
  mutable Mutex mutex_;
  std::unordered_map<InodeId, Slot> files_ GUARDED_BY(mutex_);
  // In order. The number tells one mark_due() of a file from the next.
  std::vector<std::pair<OpenFilePtr, uint64_t>> due_ GUARDED_BY(mutex_);
  uint64_t markings_ GUARDED_BY(mutex_) = 0;
  SyncHabits sync_habits_;

  BackgroundTask logs_;
  kv::Coordinator::Registration registration_;
};

}  // namespace ckptfs::fs
