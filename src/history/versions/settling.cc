#include "settling.h"

#include "ckptfs/conventions/names.h"
#include "retention.h"

namespace ckptfs::history {
namespace {

constexpr uint64_t kWorthAVersion = kMiB;
constexpr double kLongestDeletionSeconds = 600;

// A save ends with changes to the run's directory: a rotation, a pointer. Waiting this much longer
// for those gives the run one version, not two.
constexpr double kGraceSeconds = 1;

bool only_logs(const fs::ChangedDirectory& directory) {
  return directory.last_change == Timestamp();
}

// Whether a version of its directory or an ancestor holds the file as it is now.
Result<bool> holds(kv::Reader& reader, Ancestry& ancestry, const Kept& version,
                   const fs::Inode& file) {
  Path path = TRY(ancestry.path(version.directory, file.place.directory)).value_or(Path());
  path.push_back(file.place.name);
  std::optional<Entry> entry = version.root;
  for (size_t i = 0; i < path.size() && entry; ++i) entry = TRY(child_of(reader, *entry, path[i]));
  return entry && entry->inode.content == file.content;
}

Result<bool> is_held(Parts& parts, Ancestry& ancestry, const fs::Inode& file, Loss loss) {
  const Timestamp now = parts.settings.clock();
  for (InodeId id : TRY(ancestry.chain(file.place.directory))) {
    const bool own = id == file.place.directory;
    if (!own && loss != Loss::deletion) break;
    const std::optional<Kept> version = TRY(newest_version(parts.engine, id));
    if (!version || !will_last(*version, TRY(ancestry.policy(id)), now)) continue;
    // What was cut for the first file of an `rm -r` serves for the rest. A version for each
    // directory would push out the one that has them all.
    const bool for_this_deletion =
        version->reason == Reason::before_loss && age(version->time, now) < kLongestDeletionSeconds;
    if ((own || for_this_deletion) && TRY(holds(parts.engine, ancestry, *version, file)))
      return true;
  }
  return false;
}

// An `rm -r` of a checkpoint that has no version yet may begin with its small files.
Result<bool> lies_beside_new_tensors(kv::Reader& reader, const fs::Inode& file) {
  if (file.size == 0 || file.unfinished || conventions::final_name(file.place.name)) return false;
  const auto changed = TRY(fs::find_changed_directory(reader, file.place.directory));
  return changed && changed->has_new_tensors;
}

// The directories in or below which something other than a log has changed in the last moments.
Result<std::set<InodeId>> busy_directories(Parts& parts, Ancestry& ancestry,
                                           const std::vector<fs::ChangedDirectory>& changed) {
  const Timestamp now = parts.settings.clock();
  std::set<InodeId> busy;
  std::set<InodeId> climbed;
  const auto note = [&](InodeId directory, Timestamp time) -> Status {
    if (age(time, now) >= kSettleSeconds) return {};
    busy.insert(directory);
    if (TRY(ancestry.policy(directory)).keeps_nothing()) return {};
    for (InodeId id = directory; id && climbed.insert(id).second; id = TRY(ancestry.parent(id))) {
      busy.insert(id);
    }
    return {};
  };
  for (const fs::ChangedDirectory& directory : changed)
    TRY(note(directory.id, directory.last_change));
  for (const fs::FileInProgress& file : parts.live.unfinished_files()) {
    const Result<fs::Inode> inode = fs::load_inode(parts.engine, file.id);
    if (inode && inode->names > 0) TRY(note(inode->place.directory, file.last_write));
  }
  return busy;
}

}  // namespace

Result<bool> cut_settled(Parts& parts) {
  Ancestry ancestry(parts.engine);
  const Timestamp now = parts.settings.clock();
  const auto changed = TRY(fs::changed_directories(parts.engine, kMaxChangedDirectories));
  const std::set<InodeId> busy = TRY(busy_directories(parts, ancestry, changed));
  bool more_to_come = false;
  std::set<InodeId> nearly_settled;
  for (const fs::ChangedDirectory& directory : changed) {
    const double quiet = age(directory.last_change, now);
    if (quiet < kSettleSeconds && quiet >= kSettleSeconds - kGraceSeconds)
      nearly_settled.insert(directory.id);
  }
  Subtrees about_to_settle(ancestry, [&](InodeId id) { return nearly_settled.contains(id); });

  Cut wanted;
  for (const fs::ChangedDirectory& directory : changed) {
    if (only_logs(directory)) continue;
    const bool in_grace = age(directory.last_change, now) < kSettleSeconds + kGraceSeconds;
    if (busy.contains(directory.id) || (in_grace && TRY(about_to_settle.contain(directory.id)))) {
      more_to_come = true;
    } else {
      wanted.versioned.insert(directory.id);
    }
  }
  // Logs make no version, but one that is cut anyway has them as they are.
  Subtrees versioned(ancestry, [&](InodeId id) { return wanted.versioned.contains(id); });
  for (const fs::ChangedDirectory& directory : changed) {
    if (!only_logs(directory) || wanted.versioned.empty()) continue;
    if (TRY(versioned.contain(directory.id))) wanted.heads_only.insert(directory.id);
  }
  TRY(cut(parts, wanted));
  return more_to_come;
}

Status cut_before_loss(Parts& parts, const fs::Inode& file, Loss loss) {
  if (!file.is_file() || file.names == 0 || (loss != Loss::bytes && file.names > 1)) return {};
  const InodeId directory = file.place.directory;
  const bool matters = file.size >= kWorthAVersion || (file.size > 0 && may_hold_tensors(file));
  Ancestry ancestry(parts.engine);
  if (matters ? TRY(is_held(parts, ancestry, file, loss))
              : loss != Loss::deletion || !TRY(lies_beside_new_tensors(parts.engine, file))) {
    return {};
  }
  if (TRY(ancestry.policy(directory)).keeps_nothing()) return {};

  // Neighbours that have no version at all come too, or `rm -r` of a fresh run would leave its
  // checkpoints spread over as many versions.
  Cut wanted{.versioned = {directory}, .reason = Reason::before_loss};
  const InodeId parent = TRY(fs::load_inode(parts.engine, directory)).place.directory;
  std::set<InodeId> neighbours = TRY(changed_below(parts.engine, parent));
  for (const fs::FileInProgress& open : parts.live.unfinished_files()) {
    if (const auto inode = fs::load_inode(parts.engine, open.id))
      neighbours.erase(inode->place.directory);
  }
  for (InodeId id : neighbours) {
    if (!TRY(load_head(parts.engine, id)).built) wanted.versioned.insert(id);
  }
  return cut(parts, wanted);
}

}  // namespace ckptfs::history
