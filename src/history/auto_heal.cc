#include "auto_heal.h"

#include <algorithm>

#include "ckptfs/base/log.h"
#include "ckptfs/fs/walk.h"
#include "healer.h"

namespace ckptfs::history {
namespace {

using Action = Healing::Action;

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
