#pragma once

#include "ckptfs/base/handover.h"
#include "ckptfs/fs/editor.h"
#include "ckptfs/fs/filesystem.h"
#include "ckptfs/fs/processes.h"
#include "ckptfs/fs/save_watcher.h"
#include "ckptfs/fs/sharing.h"
#include "ckptfs/store/store.h"

namespace ckptfs::fs {

enum class Durability {
  ordered,  // close() queues the commit, and puts it in the spool.
  close,    // close() waits until it is durable.
};

struct Options {
  Durability durability = Durability::ordered;
  bool strict_posix = false;  // Never put back what a killed writer was overwriting.
  // A log file is committed one to two intervals after a write.
  std::chrono::milliseconds log_interval{2000};
  // If false, orphans are left for a collector that knows that no other mount has them open.
  bool reaps_orphans = true;
  Processes* processes = &system_processes();
  Handover* handover = &Handover::none();
  uint64_t redo_memory = 64 * kMiB;  // For the next daemon's copy of uncommitted writes.
};

// How a name is lost.
struct Remover {
  enum class By { deletion, rename_over_it, edit };
  By by = By::deletion;
  WriterId writer;  // This and the thread are zero if they are not known.
  pid_t thread = 0;
};

// Hooks that run inside the filesystem's transactions. This base class does nothing.
class Observer {
 public:
  virtual ~Observer() = default;

  // The entry at `place` is about to go.
  virtual Status removing(kv::Transaction& /*transaction*/, const Place& /*place*/,
                          const Remover& /*remover*/) {
    return {};
  }
  // `directory` still has its former place.
  virtual Status directory_removed(kv::Transaction& /*transaction*/, const Inode& /*directory*/) {
    return {};
  }

  // A killed writer's file got its old bytes back. `torn` is what the writer had left.
  virtual Status put_back(kv::Transaction& /*transaction*/, const Inode& /*torn*/) { return {}; }
};

// What a filesystem is built on. Every member must outlive the filesystem.
struct Backing {
  kv::Engine& engine;          // Orders the changes.
  kv::Engine& durable_engine;  // The engine below `engine`.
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

  // Creates the root if there is none, and finishes with the files that a crash left open and that
  // were not reopened.
  virtual Status start() = 0;
  // Tells the cache, once it is connected, what the last daemon had yet to tell it.
  virtual void send_late_notices() = 0;
  // Makes all that open files hold so far survive this process. Commits nothing.
  virtual Status prepare_handover() = 0;
  // Call once all handles are gone. The filesystem changes nothing afterwards.
  virtual void stop() = 0;

  // The body may run more than once.
  virtual Status edit(const std::function<Status(Editor&)>& body) = 0;

  // Commits the files that their writers have closed, and whose release is still on its way.
  virtual Status commit_closed_files() = 0;

  // Like sync(), but first commits what open files hold so far. Skips files that are being
  // overwritten, whose old bytes a commit would lose, and returns how many it skipped.
  virtual Result<size_t> sync_open_files() = 0;

  // A file that is being overwritten keeps its old bytes until it commits. The first call counts
  // those bytes. The second gives them up, by committing such files as unfinished.
  virtual uint64_t overwritten_bytes() = 0;
  virtual Status give_up_overwritten() = 0;

  // For file locks. commit() and refresh() do nothing to a file that is not open.
  virtual bool is_open(InodeId id) = 0;
  virtual bool has_uncommitted_changes(InodeId id) = 0;
  virtual Status commit(InodeId id) = 0;
  virtual Status refresh(InodeId id) = 0;  // Takes up what other mounts have committed.

  // These two see other mounts' writers too.
  virtual Writing writing(InodeId id) = 0;
  virtual std::vector<FileInProgress> unfinished_files() = 0;
  virtual Status forget_dead_writers(const Cancellation& cancellation) = 0;  // See Sharing.
  virtual size_t uncommitted_files() = 0;                                    // Including logs.

  // Files whose writers were killed since mounting, whether or not they were put back.
  virtual uint64_t interrupted_saves() const = 0;
};

}  // namespace ckptfs::fs
