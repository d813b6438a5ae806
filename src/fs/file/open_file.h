#pragma once

#include <map>

#include "ckptfs/base/mutex.h"
#include "ckptfs/fs/changes.h"
#include "fs/services.h"
#include "log_watch.h"
#include "torn_files.h"

namespace ckptfs::fs {

// What the handles of one regular file share: its bytes and times since its last commit.
// Thread-safe.
class OpenFile {
 public:
  using Author = const void*;  // Tells one handle from another.

  enum class Commit {
    finished,     // Its writer vouches for it, by a close, an fsync or a rename.
    truncation,   // The same, but if it is empty its writer may only be about to begin.
    log,          // By the timer.
    unfinished,   // It is still being written, and is marked until its writer's commit.
    interrupted,  // Its writer is gone, and it is marked for as long as it has these bytes.
  };

  // What a change did, for note_change().
  struct Change {
    uint64_t bytes = 0;
    bool at_end = false;
    WriterId writer;
    bool overwrites = false;  // It is its handle's first to replace earlier bytes.
  };

  OpenFile(const Services& services, InodeId id)
      : services_(services), id_(id), hook_(services.sharing.hook_for(id)) {}

  // Call it before anything but overlay(). Only the first call does any work.
  Status load();

  InodeId id() const { return id_; }
  store::FileWriter& bytes() { return *bytes_; }

  // Takes up what other mounts have committed, under its own changes.
  Status refresh();
  bool is_stale(const Inode& inode) const;

  // Call it once the bytes has been changed.
  Status note_change(Author author, const Caller& caller, Change change);
  // A shard's truncation commits at once, and is never undone: see SaveWatcher::before_overwrite().
  Status truncate_to_empty(Author author, const Caller& caller, WriterId writer, bool shard);

  // Returns what is to be changed in the inode now. A time that belongs to uncommitted bytes waits
  // for their commit.
  AttributeChange note_attributes(AttributeChange change);

  // Puts the uncommitted size and times into the inode's attributes.
  void overlay(Attributes& attributes) const;

  bool is_uncommitted() const;
  bool has_changes_by(Author author) const;
  bool is_overwriting() const;
  Writing writing();
  Timestamp last_write() const;

  // Does nothing if there is nothing new.
  Status commit(Commit kind);

  // The author's writer is gone without having closed the file. Returns whether it was put back.
  Result<bool> abandon(Author author, bool may_put_back);

  // The author's handle is gone.
  void forget(Author author);

  // Its last handle is gone.
  Status last_close();
  // Tells other mounts of uncommitted changes, if they have yet to hear.
  Status announce_changes();

  // Commits if it is a log. Returns whether to look again even if it is not written to meanwhile.
  Result<bool> commit_if_log();

 private:
  // A truncation to nothing, until the new bytes are finished.
  struct Overwrite {
    Author author = nullptr;  // Null once another has written too.
    Inode before;
    store::ContentPtr content;
  };

  Status commit_locked(Commit kind) REQUIRES(commit_mutex_);
  Result<bool> try_commit(Commit kind) REQUIRES(commit_mutex_);
  bool calls_for_putting_back(const Overwrite& overwrite, Remains remains) const;
  Result<bool> put_back(const Overwrite& overwrite) REQUIRES(commit_mutex_);
  void set_committed(store::ContentPtr content) REQUIRES(commit_mutex_);
  bool count_change(Author author, Change change);
  static bool may_have_privileges(const Inode& inode);

  Status refresh_locked() REQUIRES(commit_mutex_);
  Status announce_if_needed() REQUIRES(commit_mutex_);
  Status announce_locked(bool truncating) REQUIRES(commit_mutex_);

  Inode with_changes(Inode inode, const store::ContentPtr& content, store::Layout layout) const;
  Status drop_privileges(const Caller& caller);
  Growth growth() const;

  const Services services_;
  const InodeId id_;
  const std::unique_ptr<FileHook> hook_;
  std::shared_ptr<store::FileWriter> bytes_;  // Set once, under both locks, as is the next.
  bool is_pointer_ = false;

  Mutex commit_mutex_;  // Keeps commits in the order of their seals.
  store::ContentPtr committed_ GUARDED_BY(commit_mutex_);

  mutable Mutex mutex_;
  ContentId base_ GUARDED_BY(mutex_);  // That of `committed_`.
  uint64_t changes_ GUARDED_BY(mutex_) = 0;
  uint64_t changes_committed_ GUARDED_BY(mutex_) = 0;
  // The last change of each, until a commit that is not unfinished has taken it.
  std::map<Author, uint64_t> authors_ GUARDED_BY(mutex_);
  std::optional<Overwrite> overwrite_ GUARDED_BY(mutex_);
  bool truncated_ GUARDED_BY(mutex_) = false;  // Since the last commit.
  // Since it was last finished, it has been written only from empty: no old byte is left in it.
  bool from_empty_ GUARDED_BY(mutex_) = false;
  WriterId writer_ GUARDED_BY(mutex_);                         // Of the last change.
  std::optional<Timestamp> rewrite_begun_ GUARDED_BY(mutex_);  // Until it commits.
  std::optional<Timestamp> modified_ GUARDED_BY(mutex_);
  Timestamp changed_ GUARDED_BY(mutex_);
  bool may_be_privileged_ GUARDED_BY(mutex_) = false;
  Growth growth_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::fs
