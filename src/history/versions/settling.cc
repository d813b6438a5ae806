#include "settling.h"

#include "history/retention/expiry.h"

namespace ckptfs::history {
namespace {

constexpr double kLongestDeletionSeconds = 600;

// A save ends with changes to the run's directory: a rotation, a pointer. Waiting this much longer
// for those gives the run one version, not two.
constexpr double kGraceSeconds = 1;

bool only_logs(const fs::ChangedDirectory& directory) {
  return directory.last_change == Timestamp();
}

// Whether a version of its directory or an ancestor holds the file as it is now.
Result<bool> holds(kv::Reader& reader, Ancestry& ancestry, const VersionRecord& version,
                   const fs::Inode& file) {
  Path path = TRY(ancestry.path(version.directory, file.place.directory)).value_or(Path());
  path.push_back(file.place.name);
  std::optional<Entry> entry = version.root;
  for (size_t i = 0; i < path.size() && entry; ++i) entry = TRY(child_of(reader, *entry, path[i]));
  return entry && entry->inode.content == file.content;
}

}  // namespace

Result<bool> VersionTriggers::is_held(Ancestry& ancestry, const fs::Inode& file, Loss loss) {
  const Timestamp now = clock_();
  for (InodeId id : TRY(ancestry.chain(file.place.directory))) {
    const bool own = id == file.place.directory;
    if (!own && loss != Loss::deletion) break;
    const std::optional<VersionRecord> version = TRY(newest_version(engine_, id));
    if (!version || !will_last(*version, TRY(ancestry.policy(id)), now)) continue;
    // The version made for the first file of an `rm -r` serves for the rest. A version for each
    // directory would push out the one that has them all.
    const bool for_this_deletion =
        version->reason == Reason::before_loss && age(version->time, now) < kLongestDeletionSeconds;
    if ((own || for_this_deletion) && TRY(holds(engine_, ancestry, *version, file))) return true;
  }
  return false;
}

// Only a head shows that, since a directory that is always busy would get a version for each file.
Result<bool> VersionTriggers::has_settled(const fs::Inode& file) {
  const Head head = TRY(load_head(engine_, file.place.directory));
  const std::optional<Entry> settled = TRY(find_in(engine_, head.tree, file.place.name));
  return settled && settled->inode.content == file.content;
}

// An `rm -r` of a checkpoint that has no version yet may begin with its small files.
Result<bool> VersionTriggers::lies_beside_new_tensors(const fs::Inode& file) {
  if (file.size == 0 || file.unfinished || files_.is_temporary(file.place.name)) return false;
  const auto changed = TRY(fs::find_changed_directory(engine_, file.place.directory));
  return changed && changed->has_new_tensors;
}

// The directories in or below which something other than a log has changed in the last moments.
Result<std::set<InodeId>> VersionTriggers::busy_directories(
    Ancestry& ancestry, const std::vector<fs::ChangedDirectory>& changed) {
  const Timestamp now = clock_();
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
  for (const fs::FileInProgress& file : live_.unfinished_files()) {
    const Result<fs::Inode> inode = fs::load_inode(engine_, file.id);
    if (inode && inode->names > 0) TRY(note(inode->place.directory, file.last_write));
  }
  return busy;
}

Result<bool> VersionTriggers::version_settled() {
  Ancestry ancestry(engine_);
  const Timestamp now = clock_();
  const auto changed = TRY(fs::changed_directories(engine_, kMaxChangedDirectories));
  const std::set<InodeId> busy = TRY(busy_directories(ancestry, changed));
  bool more_to_come = false;
  std::set<InodeId> nearly_settled;
  for (const fs::ChangedDirectory& directory : changed) {
    const double quiet = age(directory.last_change, now);
    if (quiet < kSettleSeconds && quiet >= kSettleSeconds - kGraceSeconds)
      nearly_settled.insert(directory.id);
  }
  Subtrees about_to_settle(ancestry, [&](InodeId id) { return nearly_settled.contains(id); });

  VersionPlan wanted;
  for (const fs::ChangedDirectory& directory : changed) {
    if (only_logs(directory)) continue;
    const bool in_grace = age(directory.last_change, now) < kSettleSeconds + kGraceSeconds;
    if (busy.contains(directory.id) || (in_grace && TRY(about_to_settle.contain(directory.id)))) {
      more_to_come = true;
    } else {
      wanted.versioned.insert(directory.id);
    }
  }
  // A change to logs alone triggers no version, but is included in one that is made anyway.
  Subtrees versioned(ancestry, [&](InodeId id) { return wanted.versioned.contains(id); });
  for (const fs::ChangedDirectory& directory : changed) {
    if (!only_logs(directory) || wanted.versioned.empty()) continue;
    if (TRY(versioned.contain(directory.id))) wanted.heads_only.insert(directory.id);
  }
  TRY(versioner_.make(wanted));
  return more_to_come;
}

Status VersionTriggers::version_before_loss(const fs::Inode& file, Loss loss) {
  if (!file.is_file() || file.names == 0 || (loss != Loss::bytes && file.names > 1)) return {};
  const InodeId directory = file.place.directory;
  const bool matters = file.size >= kLargeBytes ||
                       (file.size > 0 && files_.may_hold_tensors(file)) ||
                       (loss == Loss::deletion && TRY(has_settled(file)));
  Ancestry ancestry(engine_);
  if (TRY(ancestry.policy(directory)).keeps_nothing()) return {};
  if (matters ? TRY(is_held(ancestry, file, loss))
              : loss != Loss::deletion || !TRY(lies_beside_new_tensors(file))) {
    return {};
  }

  // Also version neighbouring directories that have no version yet, or `rm -r` of a fresh run would
  // leave each checkpoint in a different version.
  VersionPlan wanted{.versioned = {directory}, .reason = Reason::before_loss};
  const InodeId parent = TRY(fs::load_inode(engine_, directory)).place.directory;
  std::set<InodeId> neighbours = TRY(changed_below(engine_, parent));
  for (const fs::FileInProgress& open : live_.unfinished_files()) {
    if (const auto inode = fs::load_inode(engine_, open.id))
      neighbours.erase(inode->place.directory);
  }
  for (InodeId id : neighbours) {
    if (!TRY(load_head(engine_, id)).built) wanted.versioned.insert(id);
  }
  return versioner_.make(wanted);
}

}  // namespace ckptfs::history
