#pragma once

#include <map>

#include "ckptfs/base/mutex.h"
#include "ckptfs/fs/changes.h"
#include "fs/services.h"
#include "log_watch.h"
#include "redo_log.h"
#include "torn_files.h"

namespace ckptfs::fs {

// What the handles of one regular file share: its bytes and times since its last commit.
// Thread-safe.
class OpenFile {
 public:
  using Author = uint64_t;  // A handle's number.

  enum class Commit {
    finished,     // The writer is done: a close, an fsync or a rename.
    truncation,   // Like finished, but if the file is empty its writer may be about to begin.
    log,          // By the log timer.
    unfinished,   // Still being written; flagged as unfinished until its writer commits.
    interrupted,  // The writer is gone; flagged as unfinished while it has these bytes.
  };

  // What a change did, for note_change().
  struct Change {
    uint64_t bytes = 0;
    bool at_end = false;
    WriterId writer;
    bool overwrites = false;  // The handle's first change that replaces earlier bytes.
  };

  OpenFile(const Services& services, InodeId id)
      : services_(services),
        id_(id),
        hook_(services.sharing.hook_for(id)),
        redo_(services, id, *hook_) {}

  // Call it before anything but overlay(). Only the first call does any work. While the daemon
  // starts, it goes on from where the last one was.
  Status load();

  InodeId id() const { return id_; }
  store::FileWriter& bytes() { return *bytes_; }

  // Loads what other mounts have committed, and reapplies this mount's changes on top.
  Status refresh();
  bool is_stale(const Inode& inode) const;

  // Call after each change to bytes().
  Status note_change(Author author, const Caller& caller, Change change);
  // A shard's truncation commits at once, and is never undone: see SaveWatcher::before_overwrite().
  Status truncate_to_empty(Author author, const Caller& caller, WriterId writer, bool shard);

  // Returns the part of `change` to apply to the inode now. An mtime set on uncommitted bytes is
  // held back until their commit.
  AttributeChange note_attributes(AttributeChange change);

  // Puts the uncommitted size and times into the inode's attributes.
  void overlay(Attributes& attributes) const;

  bool is_uncommitted() const;
  bool has_changes_by(Author author) const;
  bool is_overwriting() const;
  Writing writing();
  Timestamp last_write() const;

  // Does nothing if there is nothing new. Unless a sync is to follow, it returns once the commit
  // would survive the daemon.
  Status commit(Commit kind, bool before_sync = false);

  // Whether the last commit relies on a sync that may not have ended.
  bool needs_keeping() const { return needs_keeping_; }
  // The file is empty and its opener has closed it; or, with false, is writing after all.
  Status set_truncation_due(bool due);

  // The author's process died with the file open. Returns whether the old bytes were put back.
  Result<bool> abandon(Author author, bool may_put_back);

  // See LiveFilesystem::overwritten_bytes(). Once they are given up, nothing can be put back.
  uint64_t overwritten_bytes();
  Status give_up_overwritten();

  // The author's handle is gone.
  void forget(Author author);

  // Call when the file's last handle is gone.
  Status last_close();
  // Tells other mounts of uncommitted changes, if they have yet to hear.
  Status announce_changes();

  // Makes the uncommitted bytes survive the daemon, without committing them. keep_if_slow() does so
  // for a file that may be a log, if its redo log has a gap or is long.
  // With `waits_for_packs`, nothing is copied to the spool.
  Status make_restart_point(bool waits_for_packs = false);
  Status keep_if_slow();
  // Whether its headers say that the last write has ended it, and only memory has that.
  bool is_whole_and_at_risk() const {
    return redo_.has_gap() && bytes_->layout() == store::Layout::whole;
  }
  void expect_a_log() { redo_.expect_a_log(); }
  uint64_t change_count() const { return redo_.change_count(); }
  // How often uncommitted changes have been lost with a daemon.
  uint64_t losses() const;
  // Counts the handles whose changes those were.
  void count_lost_handles(int more) { lost_handles_ += more; }
  bool has_lost_handles() const { return lost_handles_ > 0; }
  // Takes the file out of the handover.
  void close();

  // Commits the file if it is a log. Returns whether to check again even without further writes.
  Result<bool> commit_if_log();

 private:
  // The file as it was before a truncation to zero, kept until the new bytes are finished.
  struct Overwrite {
    Author author = 0;  // Zero once another handle has written too.
    Inode before;
    store::ContentPtr content;
  };

  Status commit_locked(Commit kind, bool before_sync = false) REQUIRES(commit_mutex_);
  Result<bool> try_commit(Commit kind, bool before_sync) REQUIRES(commit_mutex_);
  void note_commit(Commit kind, ContentId before, uint64_t changes, bool appended_to_log)
      REQUIRES(commit_mutex_);
  Status start_from(const Inode& inode) REQUIRES(commit_mutex_);
  Status resume(const Inode& inode, std::string_view record) REQUIRES(commit_mutex_);
  Status resume_bytes(const Inode& inode, ContentId committed, uint64_t change_count)
      REQUIRES(commit_mutex_);
  Status give_up_changes(const Inode& inode, const Error& cause) REQUIRES(commit_mutex_);
  void forget_changes(bool has_tensors) REQUIRES(mutex_);
  void save() REQUIRES(mutex_);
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
  RedoLog redo_;
  std::shared_ptr<store::FileWriter> bytes_;  // This and the next: set once, under both locks.
  bool is_pointer_ = false;
  std::atomic<bool> needs_keeping_ = false;
  std::atomic<int> lost_handles_ = 0;

  Mutex commit_mutex_;  // Keeps commits in the order of their seals.
  store::ContentPtr committed_ GUARDED_BY(commit_mutex_);
  bool truncation_is_due_ GUARDED_BY(commit_mutex_) = false;

  mutable Mutex mutex_;
  ContentId base_ GUARDED_BY(mutex_);  // The id of `committed_`.
  uint64_t changes_ GUARDED_BY(mutex_) = 0;
  uint64_t changes_committed_ GUARDED_BY(mutex_) = 0;
  uint64_t uncommitted_bytes_ GUARDED_BY(mutex_) = 0;
  // Each author's last change, until a commit other than Commit::unfinished includes it.
  std::map<Author, uint64_t> authors_ GUARDED_BY(mutex_);
  std::optional<Overwrite> overwrite_ GUARDED_BY(mutex_);
  bool truncated_ GUARDED_BY(mutex_) = false;  // Since the last commit.
  // No old byte is left: the file has been written from empty since it was last finished.
  bool from_empty_ GUARDED_BY(mutex_) = false;
  WriterId writer_ GUARDED_BY(mutex_);                         // Of the last change.
  std::optional<Timestamp> rewrite_begun_ GUARDED_BY(mutex_);  // Until it commits.
  std::optional<Timestamp> modified_ GUARDED_BY(mutex_);
  Timestamp changed_ GUARDED_BY(mutex_);
  bool may_be_privileged_ GUARDED_BY(mutex_) = false;
  Growth growth_ GUARDED_BY(mutex_);
  // The content before the first commit since the file was opened or emptied, if there has been
  // one.
  std::optional<ContentId> before_commits_ GUARDED_BY(mutex_);
  uint64_t losses_ GUARDED_BY(mutex_) = 0;
  std::optional<Deadline> saved_at_ GUARDED_BY(mutex_);  // In the handover.
  bool is_closed_ GUARDED_BY(mutex_) = false;
};

}  // namespace ckptfs::fs
