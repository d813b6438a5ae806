// The ways in which an open file's changes end: in a commit, or by being undone.

#include "fs/tree/due_truncations.h"
#include "open_file.h"

namespace ckptfs::fs {
namespace {

Status replace_inode(kv::Transaction& transaction, const Inode& old, const Inode& inode,
                     const store::ContentPtr& content, ChangeKind kind) {
  TRY(store::retain(transaction, content));
  TRY(store::release(transaction, old.content));
  return save_changed_inode(transaction, inode, inode.has_tensors ? ChangeKind::tensors : kind);
}

Writing writing_after(OpenFile::Commit kind) {
  if (kind == OpenFile::Commit::log) return Writing::log;
  return kind == OpenFile::Commit::unfinished ? Writing::unfinished : Writing::no;
}

}  // namespace

Status OpenFile::commit(Commit kind, bool before_sync) {
  Lock in_order(commit_mutex_);
  return commit_locked(kind, before_sync);
}

Status OpenFile::set_truncation_due(bool due) {
  Lock no_commit(commit_mutex_);
  if (due == truncation_is_due_ || (due && (!is_uncommitted() || bytes_->size() > 0))) return {};
  TRY(services_.engine.transact([&](kv::Transaction& transaction) {
    due ? transaction.put(due_truncation_key(id_), "")
        : transaction.remove(due_truncation_key(id_));
    return Status();
  }));
  truncation_is_due_ = due;
  return services_.engine.keep();
}

Status OpenFile::commit_locked(Commit kind, bool before_sync) {
  TRY(announce_if_needed());  // Applies another mount's pending truncation first.
  // Retry on conflict. Each lost round means that another mount has made progress.
  while (!TRY(try_commit(kind, before_sync))) TRY(refresh_locked());
  return announce_if_needed();  // In case the file was written meanwhile.
}

// False if another mount has committed since this one last caught up.
Result<bool> OpenFile::try_commit(Commit kind, bool before_sync) {
  uint64_t changes = 0;
  bool new_bytes = false;
  bool truncated = false;
  {
    Lock lock(mutex_);
    changes = changes_;
    new_bytes = changes_ != changes_committed_;
    truncated = truncated_;
    if (authors_.empty() || (!new_bytes && kind == Commit::unfinished)) return true;
  }
  // A log may be reopened for each line, so it stays a log across closes.
  const bool appended_to_log =
      kind == Commit::log || (committed_ && !truncated && new_bytes && is_log(growth(), *bytes_));
  const store::Layout layout = bytes_->layout();
  const store::ContentPtr content = new_bytes ? TRY(bytes_->seal()) : committed_;
  // A write between layout() and seal() makes `layout` out of date.
  const bool layout_holds = layout == bytes_->layout();
  if (new_bytes) redo_.before_commit(content);
  const bool was_due = truncation_is_due_;
  bool behind = false;
  Status queued = services_.engine.transact([&](kv::Transaction& transaction) -> Status {
    const bool has_gap = TRY(hook_->in_commit(transaction, writing_after(kind)));
    const Inode old = TRY(load_inode(transaction, id_));
    behind = is_stale(old);
    if (behind) return fail(Errc::busy, "the file has changed");
    Inode inode = with_changes(old, content, layout_holds ? layout : store::Layout::tensors);
    inode.unfinished = has_gap || kind == Commit::unfinished || kind == Commit::interrupted;
    if (!new_bytes) {
      inode.origin = old.origin;
      inode.modified = old.modified;
    }
    inode.overwrote = old.overwrote || (old.size > 0 && new_bytes && !appended_to_log);
    if (was_due) transaction.remove(due_truncation_key(id_));
    TRY(services_.saves.written(transaction, inode));
    return replace_inode(transaction, old, inode, content,
                         appended_to_log ? ChangeKind::log : ChangeKind::ordinary);
  });
  if (behind && queued.is(Errc::busy)) return false;
  // An open can race with the freeing of a nameless inode. Nobody can reopen it, so succeed.
  if (queued.is(Errc::not_found)) queued = {};
  hook_->after_commit(queued, writing_after(kind));
  TRY(queued);
  truncation_is_due_ = false;
  const ContentId before = store::id_of(committed_);
  set_committed(content);
  // A sync makes spooling needless, except to a file that is to go on if the daemon dies meanwhile.
  needs_keeping_ = before_sync && redo_.has_gap();
  const Status kept = needs_keeping_ ? Status() : services_.engine.keep();
  note_commit(kind, before, changes, appended_to_log);
  if (new_bytes) redo_.after_commit(content);
  TRY(kept);
  return true;
}

void OpenFile::note_commit(Commit kind, ContentId before, uint64_t changes, bool appended_to_log) {
  Lock lock(mutex_);
  CHECK(changes_committed_ <= changes && changes <= changes_);
  changes_committed_ = changes;
  truncated_ = false;
  uncommitted_bytes_ = 0;
  rewrite_begun_.reset();

  before_commits_ = before_commits_.value_or(before);
  if (kind != Commit::unfinished) {
    std::erase_if(authors_, [&](const auto& author) { return author.second <= changes; });
    if (kind != Commit::truncation || committed_) overwrite_.reset();
    from_empty_ = !committed_;
    growth_.committed_as_log = kind == Commit::log || (growth_.committed_as_log && appended_to_log);
  }
  save();
}

Inode OpenFile::with_changes(Inode inode, const store::ContentPtr& content,
                             store::Layout layout) const {
  inode.content = store::id_of(content);
  inode.size = content ? content->size() : 0;
  inode.data_bytes = content ? content->data_bytes() : 0;
  inode.known_whole = layout == store::Layout::whole;
  Lock lock(mutex_);
  inode.has_tensors = layout != store::Layout::unknown || (inode.has_tensors && !truncated_);
  inode.modified = modified_.value_or(inode.modified);
  inode.changed = std::max(inode.changed, changed_);
  Origin& origin = inode.origin;
  origin.succeed(origin);
  origin.begun = rewrite_begun_.value_or(origin.writer == writer_ ? origin.begun : changed_);
  origin.writer = writer_;
  origin.written = changed_;
  return inode;
}

Result<bool> OpenFile::abandon(Author author, bool may_put_back) {
  Lock in_order(commit_mutex_);
  std::optional<Overwrite> overwrite;
  bool from_empty = false;
  {
    Lock lock(mutex_);
    if (overwrite_ && overwrite_->author == author) overwrite = overwrite_;
    from_empty = from_empty_;
  }
  if (!overwrite && !has_changes_by(author)) return false;
  const Growth seen = growth();
  const bool log = is_log(seen, *bytes_);
  const std::string name = load_inode(services_.engine, id_).value_or(Inode()).place.name;
  const Remains remains = judge_remains(*bytes_, name, services_.saves.share_count(name));
  if (overwrite && may_put_back && !log && calls_for_putting_back(*overwrite, remains) &&
      TRY(put_back(*overwrite))) {
    ++services_.interrupted_saves;
    services_.saves.was_put_back(id_);
    return true;
  }
  if (!has_changes_by(author)) return false;
  // The first bytes of a checkpoint look like a log too, so require more evidence.
  const bool surely_log =
      log && remains != Remains::torn &&
      (seen.committed_as_log || (bytes_->size() > 0 && starts_as_text(*bytes_)));
  // Headers cannot show how far an in-place change got, so trust them only if from_empty.
  const bool sound = surely_log || (remains == Remains::whole && from_empty);
  TRY(commit_locked(sound ? Commit::finished : Commit::interrupted));
  if (!sound) ++services_.interrupted_saves;
  return false;
}

uint64_t OpenFile::overwritten_bytes() {
  Lock no_commit(commit_mutex_);
  Lock lock(mutex_);
  if (overwrite_) return overwrite_->before.data_bytes;
  if (!committed_ || (!truncated_ && growth_.at_end_only)) return 0;
  return std::min(committed_->data_bytes(), truncated_ ? UINT64_MAX : uncommitted_bytes_);
}

Status OpenFile::give_up_overwritten() {
  Lock in_order(commit_mutex_);
  TRY(commit_locked(Commit::unfinished));
  Lock lock(mutex_);
  overwrite_.reset();
  save();
  return {};
}

bool OpenFile::calls_for_putting_back(const Overwrite& overwrite, Remains remains) const {
  if (is_pointer_ || remains == Remains::torn) return true;
  return remains == Remains::unknown && was_cut_off(overwrite.before, bytes_->size(), last_write());
}

// Restores the overwritten bytes. False if another mount has written the file too.
Result<bool> OpenFile::put_back(const Overwrite& overwrite) {
  const store::Layout layout = bytes_->layout();
  const store::ContentPtr torn_content = TRY(bytes_->seal());
  bool alone = true;
  TRY(services_.engine.transact([&](kv::Transaction& transaction) -> Status {
    const Inode old = TRY(load_inode(transaction, id_));
    alone =
        !is_stale(old) && TRY(services_.sharing.writing_elsewhere(transaction, id_)) == Writing::no;
    if (!alone) return {};
    TRY(hook_->in_commit(transaction, Writing::no));
    if (torn_content) {
      Inode torn = with_changes(old, torn_content, layout);
      torn.unfinished = true;
      TRY(store::retain(transaction, torn_content));
      TRY(services_.observer.put_back(transaction, torn));
      TRY(store::release(transaction, torn.content));
    }
    if (old.content == overwrite.before.content) return {};
    Inode inode = old;  // The truncation had been committed.
    inode.take_bytes_of(overwrite.before);
    return replace_inode(transaction, old, inode, overwrite.content, ChangeKind::ordinary);
  }));
  if (!alone) return false;
  hook_->after_commit({}, Writing::no);
  const Status kept = services_.engine.keep();
  const uint64_t size = size_of(overwrite.content);
  TRY(bytes_->reset(overwrite.content, [&](uint64_t, const store::FileWriter::Apply& apply) {
    hook_->start_over(size);
    return apply({.size = size});
  }));
  set_committed(overwrite.content);
  redo_.start_over(committed_);
  Lock lock(mutex_);
  forget_changes(overwrite.before.has_tensors);
  TRY(kept);
  return true;
}

void OpenFile::forget_changes(bool has_tensors) {
  changes_committed_ = changes_;
  authors_.clear();
  overwrite_.reset();
  truncated_ = from_empty_ = false;
  before_commits_.reset();
  rewrite_begun_.reset();
  modified_.reset();
  growth_ = {.had_known_layout = has_tensors};
  save();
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
  if (bytes_->size() > 0 && is_log(seen, *bytes_)) TRY(commit(Commit::log));
  return false;
}

}  // namespace ckptfs::fs
