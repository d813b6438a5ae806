#pragma once

#include "ckptfs/base/mutex.h"
#include "ckptfs/fs/records.h"
#include "log_watch.h"
#include "services.h"

namespace ckptfs::fs {

// What the handles of one regular file share: its bytes and times since its last commit.
// Thread-safe.
class OpenFile {
 public:
  enum class Commit {
    finished,     // Its writer vouches for it, by a close, an fsync or a rename.
    unfinished,   // It is still being written, and is marked until its writer's commit.
    interrupted,  // Its writer is gone, and it is marked for as long as it has these bytes.
  };

  // What a change did, for note_change().
  struct Change {
    uint64_t bytes = 0;
    bool at_end = false;
  };

  OpenFile(const Services& services, InodeId id)
      : engine_(services.engine), store_(services.store), notices_(services.notices), id_(id) {}

  // Call it before anything but overlay(). Only the first call does any work.
  Status load();

  InodeId id() const { return id_; }
  store::Draft& draft() { return *draft_; }

  // Call it once the draft has been changed.
  Status note_change(const Caller& caller, Change change);
  Status truncate_to_empty(const Caller& caller);

  // These are about to be changed in the inode.
  void note_attributes(const AttributeChange& change);

  // Puts the uncommitted size and times into the inode's attributes.
  void overlay(Attributes& attributes) const;

  bool is_uncommitted() const;

  // Does nothing if there is nothing new.
  Status commit(Commit kind);

  // Its writer is gone without having closed it.
  Status abandon();

  // Commits if it is a log. Returns whether to look again even if it is not written to meanwhile.
  Result<bool> commit_if_log();

 private:
  Status write_inode(kv::Transaction& transaction, const store::ContentPtr& content, Commit kind);
  Growth growth() const;

  kv::Engine& engine_;
  store::Store& store_;
  CacheNotices& notices_;
  const InodeId id_;
  std::shared_ptr<store::Draft> draft_;  // Set once, under both locks.

  Mutex commit_mutex_;  // Keeps commits in the order of their seals.
  store::ContentPtr committed_ GUARDED_BY(commit_mutex_);

  mutable Mutex mutex_;
  uint64_t changes_ GUARDED_BY(mutex_) = 0;
  uint64_t changes_committed_ GUARDED_BY(mutex_) = 0;
  bool marked_unfinished_ GUARDED_BY(mutex_) = false;  // By a commit of this object.
  std::optional<Timestamp> modified_ GUARDED_BY(mutex_);
  Timestamp changed_ GUARDED_BY(mutex_);
  bool privileged_ GUARDED_BY(mutex_) = false;  // It is set-user-id or set-group-id.
  Growth growth_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::fs
