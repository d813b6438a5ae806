// How an open file keeps in step with other mounts.
#include "announcements.h"
#include "fs/file/open_file.h"

namespace ckptfs::fs {

bool OpenFile::is_behind(const Inode& inode) const {
  Lock lock(mutex_);
  return services_.peers != nullptr && draft_ && inode.content != base_;
}

Status OpenFile::catch_up() {
  if (services_.peers == nullptr || !is_behind(TRY(load_inode(services_.engine, id_)))) return {};
  Lock no_commit(commit_mutex_);
  return catch_up_locked();
}

Status OpenFile::catch_up_locked() {
  const Inode inode = TRY(load_inode(services_.engine, id_));
  if (!is_behind(inode)) return {};
  // Its changes may be in there already, and an append must not be made twice.
  if (in_doubt_) return fail(Errc::io, "the database was lost during a commit; close the file");
  Result<store::ContentPtr> content = services_.store.content(inode.content);
  if (content.is(Errc::not_found)) return fail(Errc::corrupt, "{}", content.error().message);
  TRY(draft_->rebase(TRY(content)));
  set_committed(std::move(*content));
  Lock lock(mutex_);
  overwrite_.reset();  // Putting it back would undo what another mount has written.
  if (changes_ == changes_committed_) modified_.reset();
  return {};
}

Status OpenFile::announce_changes() {
  if (services_.peers == nullptr || announced_) return {};
  Lock no_commit(commit_mutex_);
  return announce_if_needed();
}

Status OpenFile::announce_if_needed() {
  if (services_.peers == nullptr || announced_ || !is_uncommitted()) return {};
  return announce_locked(/*truncating=*/false);
}

Status OpenFile::announce_locked(bool truncating) {
  const Growth seen = growth();
  // The first bytes of a checkpoint pass for a log too.
  const bool log = !truncating && (committed_ || seen.committed_as_log) &&
                   draft_->only_appended() && is_log(seen, *draft_);
  Inode inode;
  TRY(services_.engine.transact([&](kv::Transaction& transaction) -> Status {
    inode = TRY(announce(transaction, *services_.peers, id_,
                         Announcement{.is_log = log, .truncating = truncating}))
                .inode;
    return {};
  }));
  announced_ = true;
  Lock lock(mutex_);
  may_be_privileged_ = may_be_privileged_ || may_have_privileges(inode);
  return {};
}

// In the transaction that commits or undoes its changes. Returns whether the file has a gap.
Result<bool> OpenFile::update_announcement(kv::Transaction& transaction, Commit kind) {
  if (services_.peers == nullptr) return false;
  std::optional<Announcement> own;
  if (leaves_announcement(kind)) own = {.is_log = kind == Commit::log};
  return TRY(announce(transaction, *services_.peers, id_, own)).has_gap;
}

Status OpenFile::withdraw_announcement() {
  if (!announced_) return {};
  Lock no_commit(commit_mutex_);
  if (!announced_) return {};
  TRY(services_.engine.transact([&](kv::Transaction& transaction) -> Status {
    TRY(update_announcement(transaction, Commit::finished));
    return {};
  }));
  announced_ = false;
  return {};
}

}  // namespace ckptfs::fs
