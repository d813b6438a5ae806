#include "ckptfs/base/log.h"
#include "fs/tree/due_truncations.h"
#include "open_file.h"

// How an open file passes from one daemon to the next.
namespace ckptfs::fs {
namespace {

std::string key_of_file(InodeId id) { return Handover::key(Handover::Table::file, id.value); }

void write_time(WireWriter& out, std::optional<Timestamp> time) {
  out.byte(time ? 1 : 0);
  if (time) out.time(*time);
}

std::optional<Timestamp> read_time(WireReader& in) {
  return in.byte() != 0 ? std::optional(in.time()) : std::nullopt;
}

// These say that the bytes are gone. Any other error may pass.
bool is_loss(const Status& status) {
  return status.is(Errc::corrupt) || status.is(Errc::not_found);
}

}  // namespace

void OpenFile::save() {
  if (is_closed_ || !services_.handover().is_kept()) return;
  WireWriter out;
  out.varint(base_.value).varint(redo_.change_count()).varint(losses_).varint(writer_.value);
  for (const bool flag :
       {changes_ != changes_committed_, truncated_, from_empty_, growth_.had_known_layout,
        growth_.replaced_binary, growth_.at_end_only, growth_.was_fast, growth_.committed_as_log})
    out.byte(flag ? 1 : 0);
  out.varint(uncommitted_bytes_).varint(growth_.recent_bytes).time(changed_);
  out.varint(before_commits_ ? before_commits_->value + 1 : 0);
  write_time(out, modified_);
  write_time(out, rewrite_begun_);
  out.varint(authors_.size());
  for (const auto& [author, change] : authors_) out.varint(author);
  if (overwrite_) out.varint(overwrite_->author).text(encode_inode(overwrite_->before));
  services_.handover().put(key_of_file(id_), out.take());
  saved_at_ = now();
}

void OpenFile::close() {
  Lock lock(mutex_);
  if (saved_at_) services_.handover().remove(key_of_file(id_));
  is_closed_ = true;
  redo_.close();
}

Status OpenFile::resume(const Inode& inode, std::string_view record) {
  WireReader in(record);
  const ContentId committed{in.varint()};
  const uint64_t change_count = in.varint();
  std::optional<Overwrite> overwrite;
  {
    Lock lock(mutex_);
    losses_ = in.varint();
    writer_ = {in.varint()};
    bool has_new_bytes = false;
    for (bool* flag : {&has_new_bytes, &truncated_, &from_empty_, &growth_.had_known_layout,
                       &growth_.replaced_binary, &growth_.at_end_only, &growth_.was_fast,
                       &growth_.committed_as_log})
      *flag = in.byte() != 0;
    changes_ = 1;
    changes_committed_ = has_new_bytes ? 0 : 1;
    uncommitted_bytes_ = in.varint();
    growth_.recent_bytes = in.varint();
    changed_ = in.time();
    if (const uint64_t content = in.varint(); content > 0) before_commits_ = ContentId{content - 1};
    modified_ = read_time(in);
    rewrite_begun_ = read_time(in);
    for (uint64_t left = in.varint(); left > 0 && in.ok(); --left) authors_[in.varint()] = changes_;
    saved_at_ = Deadline();
  }
  if (in.ok() && !in.finished()) overwrite = {in.varint(), TRY(decode_inode(id_, in.text()))};
  if (!in.finished())
    return fail(Errc::corrupt, "the state of open inode {} is damaged", id_.value);
  if (overwrite) {
    Result<store::ContentPtr> old = services_.store.content(overwrite->before.content);
    Lock lock(mutex_);
    if (old) overwrite_ = {overwrite->author, overwrite->before, std::move(*old)};
  }
  truncation_is_due_ = TRY(services_.engine.get(due_truncation_key(id_))).has_value();
  const Status resumed = resume_bytes(inode, committed, change_count);
  return is_loss(resumed) ? give_up_changes(inode, resumed.error()) : resumed;
}

Status OpenFile::resume_bytes(const Inode& inode, ContentId committed, uint64_t change_count) {
  RedoLog::Record redo =
      TRY(redo_.inherited()).value_or(RedoLog::Record{committed, {committed, change_count}});
  const bool has_landed = redo.commit && redo.commit->content == inode.content;
  if (has_landed) redo = {inode.content, *redo.commit};
  // Another mount's commit is no obstacle, unless it hides whether this one's got through.
  if (inode.content != redo.committed && (redo.commit || !hook_->is_stale(inode, redo.committed)))
    return fail(Errc::corrupt, "its last commit did not get through");
  if (redo.start.has_gap) return fail(Errc::corrupt, "its latest bytes were only in memory");
  redo.commit.reset();
  set_committed(TRY(services_.store.content(redo.committed)));
  const store::ContentPtr start = TRY(services_.store.content(redo.start.content));
  std::shared_ptr<store::FileWriter> bytes = TRY(services_.store.writer(start, redo_));
  hook_->start_over(size_of(committed_));
  if (!redo.hook.empty()) TRY(hook_->load_changes(redo.hook));
  {
    // The headers are only a hint, and not worth a wait for a bucket.
    const Cancellation::Scope no_downloads(Cancellation::immediate());
    if (start != nullptr && redo.start.content != redo.committed) (void)bytes->scan_again();
  }
  TRY(redo_.resume(redo, committed_, start, change_count, *bytes));
  Lock lock(mutex_);
  const bool differs =
      redo.start.content != redo.committed || redo_.change_count() > redo.start.change_count;
  if (differs || has_landed) changes_committed_ = differs ? 0 : changes_;
  if (!authors_.empty() || growth_.committed_as_log) hook_->assume_announced();
  bytes_ = std::move(bytes);
  return {};
}

// Goes back to the last good state, and leaves the evidence of a failed save.
Status OpenFile::give_up_changes(const Inode& inode, const Error& cause) {
  log::warning("{} (inode {}) was being written when the daemon died, and its writer gets EIO: {}",
               inode.place.name, id_.value, cause.message);
  const uint64_t notice = services_.invalidations.new_number();
  services_.invalidations.announce(notice, {.bytes = {id_}});
  services_.invalidations.send(notice, {.bytes = {id_}});
  ++services_.interrupted_saves;
  std::optional<Overwrite> overwrite;
  bool is_torn = false;
  {
    Lock lock(mutex_);
    overwrite = overwrite_;
    // A commit that was waiting for its sync may have gone with the daemon.
    is_torn = before_commits_ && *before_commits_ != inode.content;
    ++losses_;
    save();  // Before the redo log goes, which is the other sign of the loss.
  }
  TRY(start_from(inode));
  redo_.forget_inherited();
  if (overwrite && overwrite->author != 0 && overwrite->before.content != inode.content &&
      TRY(put_back(*overwrite)))
    return {};
  TRY(services_.engine.transact([&](kv::Transaction& transaction) -> Status {
    const bool has_gap = TRY(hook_->in_commit(transaction, Writing::no));
    transaction.remove(due_truncation_key(id_));
    Inode torn = TRY(load_inode(transaction, id_));
    if (!is_torn && !has_gap) return {};
    torn.unfinished = true;
    return save_changed_inode(transaction, torn);
  }));
  truncation_is_due_ = false;
  TRY(services_.engine.keep());
  Lock lock(mutex_);
  forget_changes(inode.has_tensors);
  return {};
}

uint64_t OpenFile::losses() const {
  Lock lock(mutex_);
  return losses_;
}

Status OpenFile::make_restart_point(bool waits_for_packs) {
  Lock no_commit(commit_mutex_);
  redo_.expect_a_log();
  if (!redo_.has_gap() && redo_.logged_bytes() < RedoLog::kLimitForLogs / 4) return {};
  store::ContentPtr content = TRY(bytes_->seal());
  if (content && waits_for_packs) content->hurry();
  if (content) TRY(waits_for_packs ? content->wait() : content->keep());
  TRY(services_.engine.keep());  // The last commit may be waiting for a sync.
  redo_.after_restart_point(committed_, std::move(content));
  return {};
}

Status OpenFile::keep_if_slow() {
  if (!services_.handover().is_kept() || bytes_->layout() != store::Layout::unknown) return {};
  // Sealing a stream would cut its chunks short.
  const Growth seen = growth();
  const bool is_slow = seen.seen_before && seen.recent_bytes <= Growth::kMaxLogBytes;
  return is_slow || (!redo_.has_gap() && redo_.logged_bytes() > RedoLog::kLimit)
             ? make_restart_point()
             : Status();
}

}  // namespace ckptfs::fs
