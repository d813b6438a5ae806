#pragma once

#include "ckptfs/fs/editor.h"
#include "ckptfs/fs/filesystem.h"
#include "ckptfs/fs/processes.h"
#include "ckptfs/fs/save_watcher.h"
#include "ckptfs/fs/sharing.h"
#include "ckptfs/store/store.h"

namespace ckptfs::fs {

enum class Durability {
  ordered,  // close() queues the commit.
  close,    // close() waits until it is durable.
};

struct Options {
  Durability durability = Durability::ordered;
  bool strict_posix = false;  // Never put back what a killed writer was overwriting.
  // A log commits after one to two of these.
  std::chrono::milliseconds log_interval{2000};
  // Without it, nameless inodes stay for whoever knows that no other mount has them open.
  bool reaps_orphans = true;
  Processes* processes = &system_processes();
};

// Takes part in the transactions that it is told of. This base class adds nothing to them.
class Observer {
 public:
  virtual ~Observer() = default;

  // The inode still has the place that it had.
  virtual Status directory_removed(kv::Transaction& /*transaction*/, const Inode& /*directory*/) {
    return {};
  }

  // The file has been put back, and `torn` is what its writer had made of it.
  virtual Status put_back(kv::Transaction& /*transaction*/, const Inode& /*torn*/) { return {}; }
};

// All must outlive the filesystem.
struct Backing {
  kv::Engine& engine;          // Orders the changes.
  kv::Engine& durable_engine;  // The one below it.
  store::Store& store;
  kv::Coordinator& coordinator;
  Sharing& sharing;
  Observer& observer;
  SaveWatcher& saves;
};

// The tree that programs change.
class LiveFilesystem : public Filesystem {
 public:
  static std::unique_ptr<LiveFilesystem> over(const Backing& backing, const Options& options);

  // Makes the root if there is none, and removes inodes that were open and nameless in a crash. It
  // calls no listener before that.
  virtual Status start() = 0;
  // Once all handles are gone. It changes nothing afterwards.
  virtual void stop() = 0;

  // The body may run more than once.
  virtual Status edit(const std::function<Status(Editor&)>& body) = 0;

  // Commits the files that their writers have closed, and whose release is still on its way.
  virtual Status commit_closed_files() = 0;

  // As sync(), but first commits what open files hold so far. It passes over those that would
  // thereby lose what they are overwriting, and returns how many those are.
  virtual Result<size_t> sync_open_files() = 0;

  // For locks. The last two do nothing to a file that is not open.
  virtual bool is_open(InodeId id) = 0;
  virtual bool has_uncommitted_changes(InodeId id) = 0;
  virtual Status commit(InodeId id) = 0;
  virtual Status refresh(InodeId id) = 0;  // Takes up what other mounts have committed.

  // These two see other mounts' writers too.
  virtual Writing writing(InodeId id) = 0;
  virtual std::vector<FileInProgress> unfinished_files() = 0;
  virtual Status forget_dead_writers(const Cancellation& cancellation) = 0;  // See Sharing.
  virtual size_t uncommitted_files() = 0;                                    // Logs too.

  // Files whose writers were killed since it was opened, whether or not they were put back.
  virtual uint64_t interrupted_saves() const = 0;
};

}  // namespace ckptfs::fs
