#include "history/retention/assembly.h"

#include <map>

#include "ckptfs/history/nodes.h"
#include "ckptfs/history/tree.h"
#include "history/retention/removals.h"

namespace ckptfs::history {
namespace {

constexpr size_t kBatch = 512;

// A directory that is being assembled, and how far each of its tables has been read.
struct Level {
  VersionRecord record;
  std::array<uint64_t, kRemovalTables.size()> next{};
};

bool went_with(const VersionRecord& directory, const VersionRecord& child,
               const FilePolicy& files) {
  const Removal& removal = *child.removal;
  const Timestamp began = directory.removal->began;
  // Ranks may each remove their own shard of a save.
  const bool in_time = child.time >= began || (files.is_step(directory.path) &&
                                               is_one_sweep(child.time, began, /*patiently=*/true));
  if (child.reason == Reason::overwritten || child.path != child.root.name() || !in_time)
    return false;
  // A slow `rm -r` of a run can pass for a rotation, until the run itself goes.
  return child.table != kv::Table::superseded ||
         (removal.thread == directory.removal->thread && files.is_tool(removal.remover));
}

VersionRecord moved_up(const VersionRecord& directory, VersionRecord child) {
  child.directory = directory.directory;
  child.path = join_path(directory.path, child.path);
  if (!child.removal->max_age) child.removal->max_age = directory.removal->max_age;
  close_as(directory.root.inode, child.root.inode);
  return child;
}

// Moves these records, oldest first, into the directory's or up to its parent.
Status take_in(kv::Transaction& transaction, const VersionRecord& old,
               const std::vector<VersionRecord>& children, bool is_last, const FilePolicy& files) {
  VersionRecord directory = old;
  const auto add_above = [&](const VersionRecord& child) -> Status {
    VersionRecord moved = moved_up(directory, child);
    TRY(renumber(transaction, moved));
    return add_record(transaction, moved);
  };
  std::map<std::string, Entry> joined;
  for (const VersionRecord& child : children) {
    if (directory.removal->max_age == 0U || child.removal->max_age == 0U) continue;
    if (!went_with(directory, child, files)) {
      if (!child.removal->fleeting) TRY(add_above(child));
      continue;
    }
    // A directory whose own policy keeps it for longer also stays by itself.
    if (child.removal->max_age > directory.removal->max_age.value_or(Policy().max_age))
      TRY(add_above(child));
    // A name may have been removed twice, and only the later entry is a part of the directory.
    VersionRecord earlier = child;
    const std::optional<Entry> taken = joined.contains(child.path)
                                           ? joined.at(child.path)
                                           : TRY(find_in(transaction, old.root.tree, child.path));
    if (taken && taken->inode.changed <= child.root.inode.changed) earlier.root = *taken;
    if (taken) TRY(add_above(earlier));
    if (!taken || earlier.root.inode.changed == taken->inode.changed)
      joined[child.path] = child.root;
    directory.removal->fleeting = directory.removal->fleeting && child.removal->fleeting;
  }
  std::vector<TreeChange> changes;
  changes.reserve(joined.size());
  for (auto& [name, entry] : joined) changes.push_back({name, std::move(entry)});
  directory.root.tree = TRY(changed_tree(transaction, old.root.tree, std::move(changes), files));
  directory.removal->unassembled = !is_last;
  TRY(replace_record(transaction, old, directory));
  for (const VersionRecord& child : children) TRY(drop_record(transaction, child));
  return {};
}

}  // namespace

Status assemble(kv::Engine& engine, const VersionRecord& directory, const FilePolicy& files) {
  for (std::vector<Level> levels = {{directory}}; !levels.empty();) {
    const Level level = levels.back();
    Level after = level;
    std::vector<VersionRecord> unassembled;
    bool done = false;
    TRY(engine.transact([&](kv::Transaction& transaction) -> Status {
      unassembled.clear();
      const std::optional<VersionRecord> record = TRY(reload(transaction, level.record));
      done = !record || !record->removal->unassembled;
      if (done) return {};
      std::vector<VersionRecord> batch;
      for (size_t i = 0; i < kRemovalTables.size() && batch.size() < kBatch; ++i) {
        for (const VersionRecord& seen :
             TRY(scan_records(transaction, kRemovalTables[i], record->root.inode.id,
                              kBatch - batch.size(), level.next[i]))) {
          after.next[i] = seen.number + 1;
          // Read it by its key too: only that conflicts with another mount's change.
          if (auto child = TRY(reload(transaction, seen))) batch.push_back(std::move(*child));
          if (seen.removal->unassembled) unassembled.push_back(seen);
        }
      }
      if (!unassembled.empty()) return {};
      // Records may have moved in behind the cursors, so the last scan is from the start.
      done = batch.size() < kBatch && level.next == Level().next;
      if (batch.size() < kBatch) after.next = {};
      return take_in(transaction, *record, batch, done, files);
    }));
    if (unassembled.empty()) levels.back() = after;
    if (done) levels.pop_back();
    for (VersionRecord& inner : unassembled) levels.push_back({std::move(inner)});
  }
  return {};
}

}  // namespace ckptfs::history
