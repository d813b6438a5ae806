#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ckptfs/base/cancellation.h"
#include "ckptfs/fs/records.h"
#include "ckptfs/store/file_writer.h"

// Where a filesystem makes way for other mounts of its tree. The base classes know of none.
namespace ckptfs::fs {

enum class Writing {
  no,
  log,
  unfinished,  // It has uncommitted changes, and is no log.
};

struct FileInProgress {
  InodeId id;
  Timestamp last_write;
};

// One for each open file. But for needs_announcing() and is_stale(), and what it hears as the
// writer's observer, its calls come one at a time, in the order of the file's commits.
class FileHook : public store::WriteObserver {
 public:
  // Before a change: other mounts learn that the file is being written. `truncating` is to nothing.
  // Returns the inode if it had to read that.
  virtual bool needs_announcing() const { return false; }
  virtual Result<std::optional<Inode>> announce(bool /*may_be_log*/, bool /*truncating*/) {
    return std::nullopt;
  }

  // Refreshing: whether another mount has replaced `base`, and laying own changes over what it
  // wrote.
  virtual bool is_stale(const Inode& /*stored*/, ContentId /*base*/) const { return false; }
  virtual Status rebase(store::FileWriter& /*bytes*/, const store::ContentPtr& /*newer*/) {
    return {};
  }
  // The writer now holds a content of this size, and no changes.
  virtual void start_over(uint64_t /*size*/) {}

  // In the transaction that commits or undoes the changes. `afterwards` is what this mount then
  // still does to the file. Returns whether a writer on another mount has died and left a gap in
  // it.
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
  // Waits until mounts that have just died are evicted, so that their files stop counting as
  // written.
  virtual Status forget_dead_writers(const Cancellation& /*cancellation*/) { return {}; }
};

}  // namespace ckptfs::fs
