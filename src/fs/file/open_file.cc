#include "open_file.h"

#include "fs/tree/xattrs.h"

namespace ckptfs::fs {
namespace {

mode_t without_privileges(mode_t mode) {
  // Without group execute, the set-group-id bit grants nothing.
  return mode & ~static_cast<mode_t>((mode & S_IXGRP) != 0 ? S_ISUID | S_ISGID : S_ISUID);
}

}  // namespace

Status OpenFile::load() {
  {
    Lock lock(mutex_);
    if (bytes_) return {};
  }
  Lock loading(commit_mutex_);
  if (bytes_) return {};
  Inode inode = TRY(load_inode(services_.engine, id_));
  if (inode.names == 0) {
    TRY(services_.coordinator.protect(key_of(kv::Table::orphan, id_)));
    inode = TRY(load_inode(services_.engine, id_));
  }
  if (inode.is_directory()) return fail(Errc::is_directory, "is a directory");
  if (!inode.is_file()) return fail(Errc::invalid, "not a regular file");
  {
    Lock lock(mutex_);
    may_be_privileged_ = may_have_privileges(inode);
    is_pointer_ = !inode.has_tensors && services_.saves.is_pointer(inode.place.name);
    from_empty_ = inode.size == 0;
    growth_.had_known_layout = inode.has_tensors || is_pointer_;
  }
  if (services_.saves.is_log(inode.place.name)) redo_.expect_a_log();
  const auto record =
      services_.handover().inherited(Handover::key(Handover::Table::file, id_.value));
  return record ? resume(inode, *record) : start_from(inode);
}

Status OpenFile::start_from(const Inode& inode) {
  Result<store::ContentPtr> content = services_.store.content(inode.content);
  if (!content) return fail(Errc::corrupt, "{}", content.error().message);
  set_committed(std::move(*content));
  std::shared_ptr<store::FileWriter> bytes = TRY(services_.store.writer(committed_, redo_));
  hook_->start_over(bytes->size());
  redo_.start_over(committed_);
  Lock lock(mutex_);
  bytes_ = std::move(bytes);
  return {};
}

bool OpenFile::may_have_privileges(const Inode& inode) {
  return without_privileges(inode.mode) != inode.mode || inode.xattr_bytes > 0;
}

void OpenFile::set_committed(store::ContentPtr content) {
  committed_ = std::move(content);
  Lock lock(mutex_);
  base_ = store::id_of(committed_);
}

bool OpenFile::is_stale(const Inode& inode) const {
  Lock lock(mutex_);
  return bytes_ && hook_->is_stale(inode, base_);
}

Status OpenFile::refresh() {
  if (!is_stale(TRY(load_inode(services_.engine, id_)))) return {};
  Lock no_commit(commit_mutex_);
  return refresh_locked();
}

Status OpenFile::refresh_locked() {
  const Inode inode = TRY(load_inode(services_.engine, id_));
  if (!is_stale(inode)) return {};
  // If the database has gone back, a reader must not go on in an earlier state of the file.
  if (services_.store.content(store::id_of(committed_)).is(Errc::not_found))
    services_.coordinator.note_lost_record();
  TRY(services_.coordinator.check());
  Result<store::ContentPtr> content = services_.store.content(inode.content);
  if (content.is(Errc::not_found)) return fail(Errc::corrupt, "{}", content.error().message);

  TRY(hook_->rebase(*bytes_, TRY(content)));
  set_committed(std::move(*content));
  Lock lock(mutex_);
  overwrite_.reset();  // Putting the old bytes back would undo another mount's writes.
  if (changes_ == changes_committed_) {
    modified_.reset();
    redo_.start_over_unless_changed(committed_);
  }
  if (saved_at_) save();
  return {};
}

Status OpenFile::announce_changes() {
  if (!hook_->needs_announcing()) return {};
  Lock no_commit(commit_mutex_);
  return announce_if_needed();
}

Status OpenFile::announce_if_needed() {
  if (!hook_->needs_announcing() || !is_uncommitted()) return {};
  return announce_locked(/*truncating=*/false);
}

Status OpenFile::announce_locked(bool truncating) {
  const Growth seen = growth();
  // The first bytes of a checkpoint pass for a log too.
  const bool may_be_log =
      !truncating && (committed_ || seen.committed_as_log) && is_log(seen, *bytes_);
  const std::optional<Inode> inode = TRY(hook_->announce(may_be_log, truncating));
  Lock lock(mutex_);
  may_be_privileged_ = may_be_privileged_ || (inode && may_have_privileges(*inode));
  return {};
}

Status OpenFile::last_close() {
  Lock no_commit(commit_mutex_);
  return hook_->last_close();
}

Status OpenFile::note_change(Author author, const Caller& caller, Change change) {
  const bool privileged = count_change(author, change);
  TRY(announce_changes());
  return privileged ? drop_privileges(caller) : Status();
}

// Returns whether privileges are to be dropped.
bool OpenFile::count_change(Author author, Change change) {
  Lock lock(mutex_);
  // A stream of writes changes only the times, which may lag a little.
  constexpr std::chrono::milliseconds kLongestLag{50};
  const bool is_news = changes_ == changes_committed_ || !authors_.contains(author) ||
                       change.overwrites || modified_ != changed_ ||
                       (growth_.at_end_only && !change.at_end) ||
                       (overwrite_ && overwrite_->author != author && overwrite_->author != 0) ||
                       now() > saved_at_.value_or(Deadline()) + kLongestLag;
  authors_[author] = ++changes_;
  if (overwrite_ && overwrite_->author != author) overwrite_->author = 0;
  modified_ = changed_ = wall_time();
  writer_ = change.writer;
  if (change.overwrites) rewrite_begun_ = changed_;
  growth_.at_end_only = growth_.at_end_only && change.at_end;
  growth_.recent_bytes += change.bytes;
  uncommitted_bytes_ += change.bytes;
  if (is_news) save();
  return std::exchange(may_be_privileged_, false);
}

// The kernel leaves clearing set-id bits to the filesystem for direct writes and O_TRUNC.
Status OpenFile::drop_privileges(const Caller& caller) {
  bool still_privileged = false;
  TRY(services_.engine.transact([&](kv::Transaction& transaction) -> Status {
    const Status removed =
        store_xattr(transaction, id_, "security.capability", std::nullopt, XattrMode::replace);
    if (!removed.is(Errc::no_attribute)) TRY(removed);
    Inode inode = TRY(load_inode(transaction, id_));
    const mode_t mode = std::exchange(inode.mode, without_privileges(inode.mode));
    still_privileged = mode != inode.mode && caller.uid == 0;
    return mode == inode.mode || still_privileged ? Status()
                                                  : save_changed_inode(transaction, inode);
  }));
  services_.notices.attributes_changed(id_);
  Lock lock(mutex_);
  may_be_privileged_ = may_be_privileged_ || still_privileged;
  return {};
}

Status OpenFile::truncate_to_empty(Author author, const Caller& caller, WriterId writer,
                                   bool shard) {
  Lock no_commit(commit_mutex_);
  TRY(announce_locked(/*truncating=*/true));
  TRY(refresh_locked());
  Growth fresh{.had_known_layout = is_pointer_};
  std::optional<Overwrite> overwrite;
  if (committed_) {
    const Inode before = TRY(load_inode(services_.engine, id_));
    const auto old_bytes = TRY(services_.store.reader(committed_));
    fresh.had_known_layout =
        is_pointer_ || before.has_tensors || services_.saves.is_document(before.place.name);
    fresh.replaced_binary = !fresh.had_known_layout && !starts_as_text(*old_bytes);
    if (!shard) overwrite = {author, before, committed_};
  }
  TRY(bytes_->resize(0));
  {
    Lock lock(mutex_);
    truncated_ = from_empty_ = true;
    before_commits_.reset();
    if (!overwrite_) {
      // If another handle is in the middle of writing, the old bytes must never be put back.
      if (overwrite && authors_.size() > authors_.count(author)) overwrite->author = 0;
      overwrite_ = std::move(overwrite);
      growth_ = fresh;
    }
  }
  if (count_change(author, {.at_end = true, .writer = writer, .overwrites = true}))
    TRY(drop_privileges(caller));
  return shard ? commit_locked(Commit::unfinished) : Status();
}

AttributeChange OpenFile::note_attributes(AttributeChange change) {
  Lock no_commit(commit_mutex_);
  Lock lock(mutex_);
  if (const auto mode = change.permissions; mode && without_privileges(*mode) != *mode) {
    may_be_privileged_ = true;
  }
  if (change.modified) {
    modified_ = changes_ != changes_committed_ ? std::exchange(change.modified, {}) : std::nullopt;
    if (saved_at_) save();
  }
  return change;
}

void OpenFile::overlay(Attributes& attributes) const {
  {
    Lock lock(mutex_);
    if (!bytes_) return;
    // With nothing pending, the record's mtime is this file's or another mount's later one.
    if (changes_ != changes_committed_ || attributes.content != base_)
      attributes.modified = modified_.value_or(attributes.modified);
    attributes.content = base_;
    attributes.changed = std::max(attributes.changed, changed_);
  }
  attributes.size = bytes_->size();
  attributes.data_bytes = bytes_->data_bytes();
}

bool OpenFile::is_uncommitted() const {
  Lock lock(mutex_);
  return !authors_.empty();
}

bool OpenFile::has_changes_by(Author author) const {
  Lock lock(mutex_);
  return authors_.contains(author);
}

bool OpenFile::is_overwriting() const {
  Lock lock(mutex_);
  return overwrite_.has_value();
}

Writing OpenFile::writing() {
  if (!is_uncommitted()) return growth().committed_as_log ? Writing::log : Writing::no;
  return is_log(growth(), *bytes_) ? Writing::log : Writing::unfinished;
}

Timestamp OpenFile::last_write() const {
  Lock lock(mutex_);
  return changed_;
}

void OpenFile::forget(Author author) {
  Lock lock(mutex_);
  if (overwrite_ && overwrite_->author == author) overwrite_->author = 0;
  if (authors_.empty() && overwrite_ && overwrite_->author == 0) overwrite_.reset();
  if (saved_at_ && overwrite_) save();
}

Growth OpenFile::growth() const {
  Lock lock(mutex_);
  return growth_;
}

}  // namespace ckptfs::fs
