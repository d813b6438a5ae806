#include "open_file.h"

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
    if (draft_) return {};
  }
  Lock loading(commit_mutex_);
  if (draft_) return {};
  const Inode inode = TRY(load_inode(engine_, id_));
  if (inode.is_directory()) return fail(Errc::is_directory, "is a directory");
  if (!inode.is_file()) return fail(Errc::invalid, "not a regular file");
  Result<store::ContentPtr> content = store_.content(inode.content);
  if (!content) return fail(Errc::corrupt, "{}", content.error().message);
  committed_ = std::move(*content);
  std::shared_ptr<store::Draft> draft = TRY(store_.draft(committed_));
  Lock lock(mutex_);
  draft_ = std::move(draft);
  privileged_ = without_privileges(inode.mode) != inode.mode;
  return {};
}

Status OpenFile::note_change(const Caller& caller, Change change) {
  {
    Lock lock(mutex_);
    ++changes_;
    modified_ = changed_ = wall_time();
    growth_.at_end_only = growth_.at_end_only && change.at_end;
    growth_.recent_bytes += change.bytes;
    // The kernel leaves this to the filesystem for direct writes and for O_TRUNC.
    if (caller.uid == 0 || !std::exchange(privileged_, false)) return {};
  }
  TRY(engine_.transact([&](kv::Transaction& transaction) -> Status {
    Inode inode = TRY(load_inode(transaction, id_));
    inode.mode = without_privileges(inode.mode);
    save_inode(transaction, inode);
    return {};
  }));
  notices_.attributes_changed(id_);
  return {};
}

Status OpenFile::truncate_to_empty(const Caller& caller) {
  Lock no_commit(commit_mutex_);
  TRY(draft_->resize(0));
  {
    Lock lock(mutex_);
    growth_ = {.replaced = growth_.replaced ? growth_.replaced : committed_};
  }
  return note_change(caller, {.at_end = true});
}

void OpenFile::note_attributes(const AttributeChange& change) {
  Lock lock(mutex_);
  if (change.modified) modified_.reset();
  if (const auto mode = change.permissions) privileged_ = without_privileges(*mode) != *mode;
}

void OpenFile::overlay(Attributes& attributes) const {
  {
    Lock lock(mutex_);
    if (!draft_) return;
    attributes.modified = modified_.value_or(attributes.modified);
    attributes.changed = std::max(attributes.changed, changed_);
  }
  attributes.size = draft_->size();
  attributes.data_bytes = draft_->data_bytes();
}

bool OpenFile::is_uncommitted() const {
  Lock lock(mutex_);
  return changes_ != changes_committed_ || marked_unfinished_;
}

Status OpenFile::commit(Commit kind) {
  Lock in_order(commit_mutex_);
  uint64_t changes = 0;
  bool new_bytes = false;
  {
    Lock lock(mutex_);
    changes = changes_;
    new_bytes = changes_ != changes_committed_;
    if (!new_bytes && (!marked_unfinished_ || kind == Commit::unfinished)) return {};
  }
  const store::ContentPtr content = new_bytes ? TRY(draft_->seal()) : committed_;
  const Status queued =
      engine_.transact([&](kv::Transaction& t) { return write_inode(t, content, kind); });
  // An open can race with the end of a nameless inode, and nobody can open that again.
  if (!queued && !queued.is(Errc::not_found)) return queued;
  committed_ = content;
  Lock lock(mutex_);
  changes_committed_ = changes;
  marked_unfinished_ = kind == Commit::unfinished;
  if (kind != Commit::unfinished) growth_.replaced = nullptr;
  return {};
}

Status OpenFile::write_inode(kv::Transaction& transaction, const store::ContentPtr& content,
                             Commit kind) {
  Inode inode = TRY(load_inode(transaction, id_));
  TRY(store::retain(transaction, content));
  TRY(store::release(transaction, inode.content));
  inode.content = content ? content->id() : ContentId();
  inode.size = content ? content->size() : 0;
  inode.data_bytes = content ? content->data_bytes() : 0;
  inode.unfinished = kind != Commit::finished;
  // Read here, after the inode, so that a concurrent utimens() is never undone.
  Lock lock(mutex_);
  inode.modified = modified_.value_or(inode.modified);
  inode.changed = std::max(inode.changed, changed_);
  save_inode(transaction, inode);
  return {};
}

Status OpenFile::abandon() {
  if (!is_uncommitted()) return {};
  return commit(is_log(growth(), *draft_, store_) ? Commit::finished : Commit::interrupted);
}

Result<bool> OpenFile::commit_if_log() {
  Growth seen;
  {
    Lock lock(mutex_);
    seen = growth_;
    growth_.was_fast = growth_.was_fast || growth_.recent_bytes > Growth::kMaxLogBytes;
    growth_.recent_bytes = 0;
    growth_.seen_before = changes_ != changes_committed_;
    if (!growth_.seen_before) return false;
  }
  // The first bytes of a checkpoint look like a log too.
  if (!seen.seen_before || seen.recent_bytes > Growth::kMaxLogBytes) return true;
  if (draft_->size() > 0 && is_log(seen, *draft_, store_)) TRY(commit(Commit::finished));
  return false;
}

Growth OpenFile::growth() const {
  Lock lock(mutex_);
  return growth_;
}

}  // namespace ckptfs::fs
