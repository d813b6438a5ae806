#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ckptfs/base/cancellation.h"
#include "ckptfs/fs/records.h"
#include "ckptfs/store/file_writer.h"

// Hooks by which a filesystem cooperates with other mounts. The base classes assume none exist.
namespace ckptfs::fs {

enum class Writing {
  no,
  log,
  unfinished,  // Has uncommitted changes, and is not a log.
};

struct FileInProgress {
  InodeId id;
  Timestamp last_write;
};

// One per open file. Calls come one at a time, in the order of the file's commits, except for
// needs_announcing(), is_stale() and the WriteObserver methods.
class FileHook : public store::WriteObserver {
 public:
  // announce() tells other mounts that the file is being written; `truncating` means to size zero.
  // It returns the inode if it had to read it.
  virtual bool needs_announcing() const { return false; }
  virtual void assume_announced() {}  // By the last daemon.
  virtual Result<std::optional<Inode>> announce(bool /*may_be_log*/, bool /*truncating*/) {
    return std::nullopt;
  }

  // is_stale(): whether another mount has replaced `base`. rebase(): reapplies this mount's changes
  // on top of the other's content.
  virtual bool is_stale(const Inode& /*stored*/, ContentId /*base*/) const { return false; }
  virtual Status rebase(store::FileWriter& /*bytes*/, const store::ContentPtr& /*newer*/) {
    return {};
  }
  // The writer now holds a content of this size, and no changes.
  virtual void start_over(uint64_t /*size*/) {}
  // What the WriteObserver methods have gathered, for the next daemon.
  virtual std::string save_changes() { return ""; }
  virtual Status load_changes(std::string_view /*saved*/) { return {}; }

  // Runs in the transaction that commits or undoes the changes. `afterwards` says whether this
  // mount keeps writing the file. Returns whether a writer on another mount has died and left a gap
  // in the file.
  virtual Result<bool> in_commit(kv::Transaction& /*transaction*/, Writing /*afterwards*/) {
    return false;
  }
  virtual void after_commit(const Status& /*outcome*/, Writing /*afterwards*/) {}

  virtual Status last_close() { return {}; }
};

// Thread-safe.
class Sharing {
 public:
  virtual ~Sharing() = default;

  virtual std::unique_ptr<FileHook> hook_for(InodeId /*id*/) {
    return std::make_unique<FileHook>();
  }
  // In the transaction that makes a file for a writer.
  virtual Status created(kv::Transaction& /*transaction*/, InodeId /*id*/) { return {}; }

  virtual Result<Writing> writing_elsewhere(kv::Reader& /*reader*/, InodeId /*id*/) {
    return Writing::no;
  }
  virtual Result<std::vector<FileInProgress>> unfinished_elsewhere() {
    return std::vector<FileInProgress>();
  }
  // Waits until mounts that have just died are evicted, so that their files no longer count as
  // being written.
  virtual Status forget_dead_writers(const Cancellation& /*cancellation*/) { return {}; }
};

}  // namespace ckptfs::fs
