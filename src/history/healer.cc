#include "healer.h"

#include <algorithm>

#include "ckptfs/fs/walk.h"
#include "latest.h"
#include "mirror.h"
#include "versioning.h"

namespace ckptfs::history {
namespace {

using Action = Healing::Action;

Status changed_meanwhile() {
  return fail(Errc::busy, "a checkpoint changed while it was being healed; try again");
}

// Reads them in the transaction, so that it does not commit if another mount changes them.
Status rely_on(kv::Reader& records, const Checkpoint& checkpoint) {
  std::vector<const fs::Inode*> seen;
  if (checkpoint.directory) seen.push_back(&checkpoint.directory->inode);
  for (const Member& file : checkpoint.files) seen.push_back(&file.entry.inode);
  for (const fs::Inode* inode : seen) {
    const fs::Inode now = TRY(fs::load_inode(records, inode->id));
    if (now.content != inode->content || now.entries != inode->entries) return changed_meanwhile();
  }
  return {};
}

Status bring_back(Mirror& mirror, kv::Reader& records, InodeId directory, const Checkpoint& gone) {
  if (!TRY(has_room_for(records, directory, gone))) return changed_meanwhile();
  if (gone.directory) return mirror.put(directory, {gone.name}, &*gone.directory);
  for (const Member& file : gone.files) TRY(mirror.put(directory, {file.path}, &file.entry));
  return {};
}

Status apply(Mirror& mirror, kv::Reader& records, const Access& access, InodeId directory,
             const Repair& repair) {
  const Checkpoint& broken = repair.broken;
  if (repair.displaced) TRY(bring_back(mirror, records, directory, repair.displaced->checkpoint));
  if (!repair.earlier && broken.owns_directory && !broken.name.empty()) {
    return mirror.put(directory, {broken.name}, nullptr);
  }
  std::map<std::string, const Entry*> wanted;
  for (const Member& file : broken.files) wanted[file.path] = nullptr;
  if (repair.earlier) {
    for (const Member& file : repair.earlier->files) wanted[file.path] = &file.entry;
  }
  for (const auto& [text, entry] : wanted) {
    const Path path = TRY(split_path(text));
    if (entry == nullptr || !repair.earlier->directory) {
      TRY(mirror.put(directory, path, entry));
      continue;
    }
    const Path inner(path.begin() + (broken.name.empty() ? 0 : 1), path.end());
    const auto along = TRY(entries_along(records, access, *repair.earlier->directory, inner));
    TRY(mirror.put(directory, path, along));
  }
  const bool emptied = broken.directory && !broken.name.empty() &&
                       TRY(fs::load_inode(records, broken.directory->inode.id)).entries == 0;
  return emptied ? mirror.put(directory, {broken.name}, nullptr) : Status();
}

Status apply(Mirror& mirror, kv::Transaction& records, InodeId directory,
             const Repointing& repointing) {
  const store::ContentPtr& fresh = repointing.new_content;
  TRY(store::retain(records, fresh));
  TRY(mirror.put(directory, {repointing.pointer.name()},
                 repointing.replacement ? &*repointing.replacement : nullptr));
  return store::release(records, fresh ? fresh->id() : ContentId());
}

}  // namespace

Result<std::set<pid_t>> living_writers(Parts& parts, const Checkpoint& checkpoint) {
  std::vector<InodeId> ids;
  if (checkpoint.directory && checkpoint.owns_directory)
    ids.push_back(checkpoint.directory->inode.id);
  for (const Member& file : checkpoint.files) ids.push_back(file.entry.inode.id);
  std::set<pid_t> living = parts.writers.living_writers(ids);
  if (parts.peers == nullptr || !living.empty()) return living;
  const Result<kv::Holds> holds = parts.peers->call_roll(parts.background);
  if (!holds) return Failure(holds.error());
  const auto is_held = [&](InodeId id) { return holds->has(kv::Table::writers, id); };
  return std::ranges::any_of(ids, is_held) ? std::set{kOnSomeMount} : living;
}

bool same_files(const Checkpoint& a, const Checkpoint& b) {
  return std::equal(a.files.begin(), a.files.end(), b.files.begin(), b.files.end(),
                    [](auto& x, auto& y) {
                      return x.entry.inode.id == y.entry.inode.id &&
                             x.entry.inode.content == y.entry.inode.content;
                    });
}

Result<std::optional<Entry>> parent_if_checkpoint(Parts& parts, const Entry& directory) {
  if (directory.inode.id == fs::kRoot) return std::nullopt;
  if (!TRY(survey(parts, directory)).is_itself_one()) return std::nullopt;
  return TRY(live_entry(parts.engine, directory.inode.place.directory));
}

Status Healer::heal(const Entry& directory, const std::string& path,
                    const std::optional<std::string>& only, int depth) {
  const InodeId id = directory.inode.id;
  const Survey now = TRY(survey(parts, directory, access));
  // Its parent's survey ran out before it, so it is an old one and cannot be judged alone.
  if (depth > 0 && now.is_itself_one()) return {};
  std::vector<Repair> repairs = TRY(plan_repairs(parts, id, now, only));
  for (Repair& repair : repairs) {
    if (repair.healing.action == Action::left) continue;
    if (const std::optional<std::string> why = TRY(objection(id, repair.broken))) {
      repair = {{Action::left, repair.broken.name, *why}, repair.broken};
    }
  }
  const std::vector<Repointing> repointings = TRY(plan_pointers(parts, id, now, repairs));
  TRY(carry_out(id, repairs, repointings));
  for (Repair& repair : repairs) {
    repair.healing.path = join_path(path, repair.healing.path);
    done(repair.healing);
    if (!repair.displaced) continue;
    done({Action::restored, join_path(path, repair.displaced->checkpoint.name),
          "it was deleted before the next was complete", repair.displaced->version});
  }
  for (const Repointing& one : repointings) {
    done({one.replacement ? Action::repointed : Action::removed,
          join_path(path, one.pointer.name()), "it named no complete checkpoint"});
  }
  for (const Entry& inner : now.other_directories) {
    if (only || depth == kMaxRunDepth || !TRY(descend_into(inner))) continue;
    TRY(heal(inner, join_path(path, inner.name()), std::nullopt, depth + 1));
  }
  return {};
}

Status Healer::carry_out(InodeId directory, const std::vector<Repair>& repairs,
                         const std::vector<Repointing>& repointings) {
  const auto acts = [](const Repair& repair) { return repair.healing.action != Action::left; };
  if (repointings.empty() && std::none_of(repairs.begin(), repairs.end(), acts)) return {};
  if (!dry_run) TRY(cut_all_below(parts, directory, Reason::heal));
  if (const auto version = TRY(newest_version(parts.engine, top));
      version && undo_version == 0 && !dry_run) {
    undo_version = version->number;
  }
  return run_edit(parts, dry_run, [&](fs::Editor& editor) -> Status {
    // No other change of this mount's can come between this look and the edit.
    const Survey now = TRY(survey(parts, TRY(live_entry(parts.engine, directory)), access));
    for (const Checkpoint& one : now.checkpoints) {
      if (parts.peers != nullptr && one.state == State::broken) TRY(rely_on(editor.records(), one));
    }
    Mirror mirror(parts, editor, access);
    for (const Repair& repair : repairs) {
      if (!acts(repair)) continue;
      const bool unchanged =
          std::any_of(now.checkpoints.begin(), now.checkpoints.end(), [&](auto& one) {
            return one.name == repair.broken.name && one.state == State::broken &&
                   same_files(one, repair.broken);
          });
      if (!unchanged) return changed_meanwhile();
      TRY(apply(mirror, editor.records(), access, directory, repair));
    }
    for (const Repointing& repointing : repointings)
      TRY(apply(mirror, editor.records(), directory, repointing));
    return {};
  });
}

}  // namespace ckptfs::history
