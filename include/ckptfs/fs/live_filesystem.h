#pragma once

#include "ckptfs/fs/editor.h"
#include "ckptfs/fs/filesystem.h"
#include "ckptfs/fs/processes.h"
#include "ckptfs/fs/save_watcher.h"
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
  Processes* processes = &system_processes();
};

// Takes part in the transactions that it is told of.
class Observer {
 public:
  virtual ~Observer() = default;

  // The inode still has the place that it had.
  virtual Status directory_removed(kv::Transaction& transaction, const Inode& directory) = 0;

  // The file has been put back, and `torn` is what its writer had made of it.
  virtual Status put_back(kv::Transaction& transaction, const Inode& torn) = 0;
};

enum class Writing {
  no,
  log,
  unfinished,  // It has uncommitted changes, and is no log.
};

// Each includes those before it.
enum class Tidying {
  own_locks,    // That this mount could not give up.
  dead_mounts,  // Their locks, and their claims to be writing.
  old_orphans,  // Removed files that no mount has open, or can be about to open.
  all_orphans,
};

struct FileInProgress {
  InodeId id;
  Timestamp last_write;
};

// The tree that programs change.
class LiveFilesystem : public Filesystem {
 public:
  // Makes the root if there is none, and removes inodes that were open and nameless in a crash.
  // `namespace_engine` orders the changes; `durable_engine` is the one below it.
  static Result<std::unique_ptr<LiveFilesystem>> open(kv::Engine& namespace_engine,
                                                      kv::Engine& durable_engine,
                                                      store::Store& store, kv::Peers* peers,
                                                      const Options& options);
  using Filesystem::open;

  // These two only while nothing else is using the filesystem. Null for none.
  virtual void set_observer(Observer* observer) = 0;
  virtual void set_save_watcher(SaveWatcher* watcher) = 0;

  // The body may run more than once.
  virtual Status edit(const std::function<Status(Editor&)>& body) = 0;

  // Commits the files that their writers have closed, and whose release is still on its way.
  virtual Status commit_closed_files() = 0;

  // As sync(), but first commits what open files hold so far. It passes over those that would
  // thereby lose what they are overwriting, and returns how many those are.
  virtual Result<size_t> sync_open_files() = 0;

  // For a shared tree, now and then.
  virtual Status tidy(Tidying extent, const Progress& progress) = 0;

  // These two see other mounts' writers too.
  virtual Writing writing(InodeId id) = 0;
  virtual std::vector<FileInProgress> unfinished_files() = 0;
  virtual size_t uncommitted_files() = 0;  // Logs too.

  // Files whose writers were killed since it was opened, whether or not they were put back.
  virtual uint64_t interrupted_saves() const = 0;
};

}  // namespace ckptfs::fs
