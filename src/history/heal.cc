#include "heal.h"

#include <algorithm>
#include <thread>

#include "ckptfs/base/log.h"
#include "ckptfs/fs/walk.h"
#include "heal_plan.h"
#include "latest.h"
#include "mirror.h"
#include "subject.h"

namespace ckptfs::history {
namespace {

using Action = Healing::Action;

// Why a broken checkpoint is to be left for now, if it is.
using Objection =
    std::function<Result<std::optional<std::string>>(InodeId directory, const Checkpoint&)>;

constexpr pid_t kOnSomeMount = -1;

Result<std::set<pid_t>> living_writers(Parts& parts, const Checkpoint& checkpoint) {
  std::vector<InodeId> ids;
  if (checkpoint.directory && checkpoint.owns_directory)
    ids.push_back(checkpoint.directory->inode.id);
  for (const Member& file : checkpoint.files) ids.push_back(file.entry.inode.id);
  std::set<pid_t> living = parts.writers.living_writers(ids);
  if (parts.peers == nullptr || !living.empty()) return living;
  const kv::Holds holds = TRY(parts.peers->call_roll(parts.background));
  const auto is_held = [&](InodeId id) { return holds.has(kv::Table::writers, id); };
  return std::ranges::any_of(ids, is_held) ? std::set{kOnSomeMount} : living;
}

bool same_files(const Checkpoint& a, const Checkpoint& b) {
  return std::equal(a.files.begin(), a.files.end(), b.files.begin(), b.files.end(),
                    [](auto& x, auto& y) {
                      return x.entry.inode.id == y.entry.inode.id &&
                             x.entry.inode.content == y.entry.inode.content;
                    });
}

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

struct Healer {
  Parts& parts;
  const Access& access;
  bool dry_run = false;
  Objection objection;
  std::function<Result<bool>(const Entry&)> descend_into;
  std::function<void(const Healing&)> done;
  InodeId top;
  uint64_t undo_version = 0;  // Of `top`, from before the first change.

  Status heal(const Entry& directory, const std::string& path,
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

  Status carry_out(InodeId directory, const std::vector<Repair>& repairs,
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
        if (parts.peers != nullptr && one.state == State::broken)
          TRY(rely_on(editor.records(), one));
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
};

// A save between two of its files looks broken. If its writer lives, this waits to see it go on.
Result<std::optional<std::string>> unless_it_goes_on(Parts& parts, InodeId directory,
                                                     const Checkpoint& checkpoint) {
  if (TRY(living_writers(parts, checkpoint)).empty()) return std::nullopt;
  Timestamp last = checkpoint.directory ? checkpoint.directory->inode.changed : Timestamp();
  for (const Member& file : checkpoint.files) last = std::max(last, file.entry.inode.changed);
  const double quiet = age(last, parts.settings.clock());
  if (quiet >= kSettleSeconds) return std::nullopt;
  std::this_thread::sleep_for(std::chrono::duration<double>(kSettleSeconds - quiet));
  for (const Checkpoint& now :
       TRY(survey(parts, TRY(live_entry(parts.engine, directory)))).checkpoints) {
    if (now.name == checkpoint.name && now.state == State::broken && same_files(now, checkpoint))
      return std::nullopt;
  }
  return "it is still being written";
}

// A checkpoint is judged beside its series, so from its parent.
Result<std::optional<Entry>> parent_if_checkpoint(Parts& parts, const Entry& directory) {
  if (directory.inode.id == fs::kRoot) return std::nullopt;
  if (!TRY(survey(parts, directory)).is_itself_one()) return std::nullopt;
  return TRY(live_entry(parts.engine, directory.inode.place.directory));
}

// Healing unasked acts as root, so a directory inside that has it off must stop it too.
Result<bool> heals_throughout(Parts& parts, Ancestry& ancestry, InodeId top) {
  bool on = true;
  TRY(fs::walk(parts.engine, top, [&](const std::string&, const fs::Inode& inode) -> Status {
    if (inode.is_directory()) on = on && TRY(ancestry.policy(inode.id)).auto_heal;
    return {};
  }));
  return on;
}

// Returns the processes that it is waiting for.
Result<std::set<pid_t>> heal_unasked(Parts& parts, InodeId id, bool recursive, Ancestry& ancestry) {
  const Reading reading(parts);
  const Access root;
  std::set<pid_t> awaited;
  Healer healer{.parts = parts, .access = root, .top = id};
  healer.objection = [&](InodeId,
                         const Checkpoint& checkpoint) -> Result<std::optional<std::string>> {
    if (checkpoint.directory &&
        !TRY(heals_throughout(parts, ancestry, checkpoint.directory->inode.id)))
      return "auto-heal is off";
    const std::set<pid_t> living = TRY(living_writers(parts, checkpoint));
    awaited.insert(living.begin(), living.end());
    return living.empty() ? std::nullopt : std::optional<std::string>("its writer is alive");
  };
  healer.descend_into = [&](const Entry& inner) -> Result<bool> {
    return recursive && TRY(ancestry.policy(inner.inode.id)).auto_heal;
  };
  healer.done = [&](const Healing& healing) {
    if (healing.action == Action::left) return;
    const Path where = ancestry.path(fs::kRoot, id).value_or(std::nullopt).value_or(Path());
    log::info("auto-heal {} /{}: {}", healing.action == Action::removed ? "removed" : "put back",
              join_path(path_text(where), healing.path), healing.reason);
  };
  const Entry directory = TRY(live_entry(parts.engine, id));
  std::optional<Entry> parent = TRY(parent_if_checkpoint(parts, directory));
  // One user's policy is no licence to change another's directory.
  if (parent && parent->inode.uid != directory.inode.uid &&
      !TRY(ancestry.policy(parent->inode.id)).auto_heal)
    parent.reset();
  if (parent) id = parent->inode.id;
  TRY(parent ? healer.heal(*parent, "", directory.name(), 0)
             : healer.heal(directory, "", std::nullopt, 0));
  return awaited;
}

}  // namespace

Result<Restored> heal(const Request& request, const std::function<void(const Healing&)>& done) {
  const Subject subject(request);
  Parts& parts = subject.parts;
  TRY(parts.live.commit_closed_files());
  TRY(subject.own_directory());
  if (parts.peers != nullptr) {
    // The files of a mount that has just died count as being written until it is evicted.
    TRY(parts.peers->call_roll(request.progress));
    TRY(parts.live.tidy(fs::Tidying::dead_mounts, request.progress));
  }
  const Entry directory = TRY(subject.own_directory());
  Healer healer{parts, subject.access, request.dry_run,
                std::bind_front(unless_it_goes_on, std::ref(parts))};
  healer.descend_into = [&](const Entry& inner) -> Result<bool> {
    TRY(request.progress.keep_going());
    return subject.access.owns(inner.inode) &&
           subject.access.require_readable(parts.engine, inner, "");
  };
  healer.done = done;
  healer.top = directory.inode.id;
  const std::optional<Entry> parent = TRY(parent_if_checkpoint(parts, directory));
  if (!parent || !subject.access.require(parent->inode, R_OK | W_OK | X_OK, "")) {
    TRY(healer.heal(directory, "", std::nullopt, 0));
    return Restored{healer.undo_version};
  }
  TRY(healer.heal(*parent, "..", directory.name(), 0));
  // If it has been taken out, its versions have gone with it.
  return Restored{TRY(Ancestry(parts.engine).is_live(healer.top)) ? healer.undo_version : 0};
}

Status watch_all_for_healing(Parts& parts) {
  const auto policies = TRY(all_policies(parts.engine));
  Lock lock(parts.mutex);
  for (const auto& [id, fields] : policies) {
    if (fields.auto_heal == true) parts.watched[id].recursive = true;
  }
  return {};
}

Result<bool> heal_automatically(Parts& parts, const Settled& settled) {
  std::map<InodeId, Parts::Watch> watched;
  {
    Lock lock(parts.mutex);
    watched.swap(parts.watched);
  }
  Ancestry ancestry(parts.engine);
  std::map<InodeId, Parts::Watch> waiting;
  for (auto& [id, watch] : watched) {
    if (!TRY(ancestry.is_live(id)) || !TRY(ancestry.policy(id)).auto_heal) continue;
    const auto alive = [&, ask_again = watch.ask_again](pid_t process) {
      return process == kOnSomeMount ? after({}) < ask_again : parts.writers.is_alive(process);
    };
    const bool all_alive =
        !watch.awaited.empty() && std::all_of(watch.awaited.begin(), watch.awaited.end(), alive);
    const bool busy =
        settled.busy.contains(id) ||
        (watch.busy_at && age(*watch.busy_at, parts.settings.clock()) < kSettleSeconds);
    if (!all_alive && !busy) {
      Result<std::set<pid_t>> awaited = heal_unasked(parts, id, watch.recursive, ancestry);
      // Healing its parent may just have taken it out.
      if (!awaited && !awaited.is(Errc::not_found)) {
        log::warning("auto-heal failed: {}", awaited.error().message);
      }
      if (parts.peers != nullptr) watch.ask_again = after(parts.peers->chore_interval() / 3);
      const bool try_again = awaited.is(Errc::unavailable);
      watch.awaited = std::move(awaited).value_or(std::set<pid_t>());
      // A process that cannot be seen never ends.
      if (!try_again && (watch.awaited.empty() || watch.awaited == std::set<pid_t>{0})) continue;
    }
    waiting[id] = std::move(watch);
  }
  const bool any = !waiting.empty();
  Lock lock(parts.mutex);
  parts.watched.merge(waiting);
  // These got a version meanwhile.
  for (const auto& [id, watch] : waiting) parts.watched[id].recursive |= watch.recursive;
  return any;
}

}  // namespace ckptfs::history
