#include "history/retention/removals.h"

#include "ckptfs/history/ancestry.h"
#include "ckptfs/history/tree.h"
#include "history/versions/settling.h"

namespace ckptfs::history {
namespace {

using kv::Table;

constexpr double kLongestPauseSeconds = 600;

Status add_pending(kv::Transaction& transaction, Head& head, VersionRecord record, Clock& clock) {
  record.table = Table::pending_removal;
  record.directory = record.root.inode.place.directory;
  record.path = record.root.name();
  record.root.live = false;
  record.number = ++head.removals;
  TRY(renumber(transaction, record));
  const uint64_t due = clock.seconds() + kSortingDelaySeconds + 1;
  if (head.expires_at == 0 || head.expires_at > due)
    set_expiry(transaction, record.directory, head, due);
  return add_record(transaction, record);
}

// Takes over what a directory's own head and policy say, since they go with it.
Status describe_directory(kv::Reader& reader, VersionRecord& record) {
  const InodeId id = record.root.inode.id;
  const Head head = TRY(load_head(reader, id));
  const Sweep& sweep = head.sweep;
  Removal& removal = *record.removal;
  removal.unassembled = head.removals > 0;
  if (head.removals > 0 && is_one_sweep(sweep.last, record.time, /*patiently=*/true)) {
    removal.began = std::min(sweep.began, record.time);
    removal.remover = sweep.remover;
    removal.thread = sweep.thread;
    record.root.inode.modified = sweep.modified;
  }
  removal.policy = TRY(load_policy(reader, id));
  if (removal.policy.sets_retention()) {
    const Policy policy = TRY(Ancestry(reader).policy(id));
    removal.max_age = policy.keeps_nothing() ? 0 : policy.max_age;
  }
  return {};
}

Status extend_sweep(kv::Reader& reader, Head& head, const VersionRecord& record,
                    const FilePolicy& files) {
  Sweep& sweep = head.sweep;
  const Removal& removal = *record.removal;
  // `rm` may pause for longer, at a prompt or on a busy machine.
  const bool same_tool = removal.thread == sweep.thread && files.is_tool(removal.remover);
  if (!is_one_sweep(sweep.last, removal.began, same_tool)) {
    const fs::Inode directory = TRY(fs::load_inode(reader, record.root.inode.place.directory));
    sweep = {removal.began, record.time, directory.modified};
  }
  sweep.began = std::min(sweep.began, removal.began);
  // Or else a program's scratch files would keep one sweep going for ever.
  if (!removal.fleeting) sweep.last = record.time;
  if (removal.thread != 0) {
    sweep.remover = removal.remover;
    sweep.thread = removal.thread;
  }
  return {};
}

// Whether a removed entry is small, new, and not in its directory's settled tree.
Result<bool> is_fleeting(kv::Reader& reader, const Entry& entry, const FilePolicy& files,
                         Timestamp now) {
  const fs::Inode& inode = entry.inode;
  if (is_large(totals_of(entry, files)) || age(inode.origin.begun, now) >= kSettleSeconds)
    return false;
  const Head head = TRY(load_head(reader, inode.place.directory));
  const std::optional<Entry> settled = TRY(find_in(reader, head.tree, entry.name()));
  return !settled || settled->inode.id != inode.id;
}

}  // namespace

Status record_removal(kv::Transaction& transaction, const fs::Place& place,
                      const fs::Remover& remover, const FilePolicy& files, Clock& clock) {
  using By = fs::Remover::By;
  std::optional<Entry> entry = TRY(live_entry(transaction, place));
  if (!entry) return {};
  const bool replaced = remover.by == By::rename_over_it && !entry->is_directory();
  if (replaced && (entry->inode.names > 1 || !is_large(totals_of(*entry, files)))) return {};
  const Timestamp now = clock.stamp();
  const Reason reason = replaced                 ? Reason::overwritten
                        : remover.by == By::edit ? Reason::restore
                                                 : Reason::removed;
  VersionRecord record{.time = now, .reason = reason, .root = *entry};
  record.root.inode.changed = wall_time();
  record.removal = {now, remover.writer, static_cast<uint32_t>(remover.thread),
                    remover.by == By::rename_over_it
                        ? !replaced
                        : TRY(is_fleeting(transaction, *entry, files, now))};
  if (entry->is_directory()) TRY(describe_directory(transaction, record));
  Head head = TRY(load_head(transaction, place.directory));
  if (remover.by != By::rename_over_it) TRY(extend_sweep(transaction, head, record, files));
  TRY(add_pending(transaction, head, std::move(record), clock));
  save_head(transaction, place.directory, head);
  return {};
}

Status record_if_overwritten(kv::Transaction& transaction, Head& head, const Entry& old,
                             const Entry& now, const FilePolicy& files, Clock& clock) {
  const fs::Inode &before = old.inode, &after = now.inode;
  const bool grew = after.size > before.size && after.origin.begun == before.origin.begun;
  if (before.id != after.id || before.content == after.content || !before.content || grew ||
      !is_large(totals_of(old, files)))
    return {};
  // It counts from the last version that has it, which then stays as long as it does.
  const auto version = TRY(newest_version(transaction, before.place.directory));
  const Timestamp time = clock.stamp();
  const Removal removal{version ? version->time : time};
  return add_pending(transaction, head,
                     {.time = time, .reason = Reason::overwritten, .root = old, .removal = removal},
                     clock);
}

Status drop_removal(kv::Transaction& transaction, const VersionRecord& record) {
  TRY(drop_record(transaction, record));
  Head head = TRY(load_head(transaction, record.directory));
  if (head.expires_at <= kExpiryDueNow) return {};
  set_expiry(transaction, record.directory, head, kExpiryDueNow);
  save_head(transaction, record.directory, head);
  return {};
}

bool is_one_sweep(Timestamp last, Timestamp next, bool patiently) {
  return seconds_between(last, next) <= (patiently ? kLongestPauseSeconds : kSettleSeconds);
}

uint64_t first_number_at(Timestamp began) {
  const auto seconds = static_cast<uint64_t>(std::max<int64_t>(began.seconds, 0));
  return (seconds * 1000000 + began.nanoseconds / 1000) * 1000;
}

Status renumber(kv::Reader& reader, VersionRecord& record) {
  record.number = first_number_at(record.removal->began) + record.number % 1000;
  while (TRY(is_taken(reader, record))) ++record.number;
  return {};
}

void close_as(const fs::Inode& directory, fs::Inode& root) {
  const auto gives = [&](mode_t bits) { return (directory.mode & bits) == bits; };
  const bool open_to_all = gives(S_IROTH | S_IXOTH | S_IRGRP | S_IXGRP);
  const bool open_to_group = gives(S_IRGRP | S_IXGRP) && directory.gid == root.gid;
  if (!open_to_all) root.mode &= ~static_cast<mode_t>(open_to_group ? S_IRWXO : S_IRWXO | S_IRWXG);
}

}  // namespace ckptfs::history
