#include "heal_plan.h"

#include <algorithm>

#include "ancestry.h"
#include "latest.h"
#include "records.h"
#include "tree.h"

namespace ckptfs::history {
namespace {

// A name that was free for longer than this has been taken by another experiment, whose checkpoint
// must not be replaced by the earlier one's.
constexpr double kLongestAbsenceSeconds = 300;

bool is_outdated(const Checkpoint& broken, const Survey& survey) {
  return std::any_of(survey.checkpoints.begin(), survey.checkpoints.end(),
                     [&](const Checkpoint& other) {
                       return other.state == State::complete &&
                              other.numbering.series == broken.numbering.series &&
                              other.numbering.order > broken.numbering.order;
                     });
}

Result<std::optional<Earlier>> last_complete(Parts& parts, InodeId directory,
                                             const std::string& name) {
  const std::vector<Kept> versions = TRY(list_kept(parts.engine, kv::Table::version, directory));
  Timestamp next_present = parts.settings.clock();
  for (auto version = versions.rbegin(); version != versions.rend(); ++version) {
    Survey then = TRY(survey(parts, version->root));
    const auto found = std::find_if(then.checkpoints.begin(), then.checkpoints.end(),
                                    [&](const Checkpoint& one) { return one.name == name; });
    if (found == then.checkpoints.end()) {
      if (seconds_between(version->time, next_present) > kLongestAbsenceSeconds) break;
    } else if (found->state == State::complete) {
      return Earlier{std::move(*found), version->number};
    } else {
      next_present = version->time;
    }
  }
  return std::nullopt;
}

Result<std::optional<Earlier>> earlier_state(Parts& parts, InodeId directory,
                                             const Checkpoint& broken) {
  if (broken.temporary) return std::nullopt;
  std::optional<Earlier> earlier = TRY(last_complete(parts, directory, broken.name));
  // Another user's checkpoint of the same name is not this one's past.
  if (earlier && broken.directory && earlier->checkpoint.directory &&
      earlier->checkpoint.directory->inode.uid != broken.directory->inode.uid)
    return std::nullopt;
  if (earlier || !broken.directory || broken.name.empty()) return earlier;
  // Its own versions may have outlasted its parent's, but they cannot tell a save that was only
  // half done from a whole one unless it says so itself or stands alone.
  earlier = TRY(last_complete(parts, broken.directory->inode.id, ""));
  if (!earlier || earlier->checkpoint.files.size() < broken.files.size() ||
      broken.lacks_predecessors_files) {
    return std::nullopt;
  }
  const bool replaced = std::any_of(broken.files.begin(), broken.files.end(),
                                    [](const Member& file) { return file.entry.inode.overwrote; });
  if (!replaced) return std::nullopt;
  for (Member& file : earlier->checkpoint.files) file.path = join_path(broken.name, file.path);
  return earlier;
}

uid_t owner_of(const Checkpoint& checkpoint) {
  return (checkpoint.directory ? *checkpoint.directory : checkpoint.files[0].entry).inode.uid;
}

// A rotation may delete the last good checkpoint before the next is whole. If the directory came to
// rest without it before this save began, somebody meant it to go.
Result<std::optional<Earlier>> displaced_by(Parts& parts, InodeId directory,
                                            const Checkpoint& broken) {
  Timestamp begun = broken.directory ? broken.directory->inode.modified : broken.time();
  for (const Member& file : broken.files) begun = std::min(begun, file.entry.inode.modified);
  const std::vector<Kept> versions = TRY(list_kept(parts.engine, kv::Table::version, directory));
  for (auto version = versions.rbegin(); version != versions.rend(); ++version) {
    // One that has been dropped may have shown that rest.
    if (version != versions.rbegin() && version->number + 1 != std::prev(version)->number) break;
    Survey then = TRY(survey(parts, version->root));
    std::erase_if(then.checkpoints, [&](const Checkpoint& one) {
      return one.numbering.series != broken.numbering.series;
    });
    if (const Checkpoint* good = newest_complete(then)) {
      const bool precedes =
          good->numbering.order < broken.numbering.order && owner_of(*good) == owner_of(broken);
      if (!precedes || !TRY(has_room_for(parts.engine, directory, *good))) break;
      return Earlier{*good, version->number};
    }
    if (version->time < begun) break;
  }
  return std::nullopt;
}

// Whether the repairs leave nothing of that series that is complete, or may yet be.
bool empties_series(const std::string& series, const Survey& now,
                    const std::vector<Repair>& repairs) {
  const auto stays = [&](const Checkpoint& one) {
    return one.numbering.series == series && one.state != State::broken;
  };
  const auto returns = [&](const Repair& repair) {
    return repair.broken.numbering.series == series && (repair.earlier || repair.displaced);
  };
  return std::none_of(now.checkpoints.begin(), now.checkpoints.end(), stays) &&
         std::none_of(repairs.begin(), repairs.end(), returns);
}

}  // namespace

Result<bool> has_room_for(kv::Reader& reader, InodeId directory, const Checkpoint& checkpoint) {
  if (checkpoint.directory) return !TRY(live_entry(reader, {directory, checkpoint.name}));
  for (const Member& file : checkpoint.files) {
    if (TRY(live_entry(reader, {directory, file.path}))) return false;
  }
  return true;
}

Result<std::vector<Repair>> plan_repairs(Parts& parts, InodeId directory, const Survey& now,
                                         const std::optional<std::string>& only) {
  Ancestry ancestry(parts.engine);
  std::vector<Repair> repairs;
  for (const Checkpoint& checkpoint : now.checkpoints) {
    if (checkpoint.state == State::complete || is_outdated(checkpoint, now)) continue;
    if (only && checkpoint.name != *only) continue;
    Repair repair{{Healing::Action::left, checkpoint.name, checkpoint.reason}, checkpoint};
    const InodeId holder = checkpoint.directory ? checkpoint.directory->inode.id : directory;
    if (TRY(ancestry.policy(holder)).keeps_nothing()) {
      if (!checkpoint.certain) continue;
      repair.healing.reason += "; no versions are kept there, so healing could not be undone";
    } else if (checkpoint.state == State::broken) {
      if (std::optional<Earlier> earlier = TRY(earlier_state(parts, directory, checkpoint))) {
        repair.healing.action = Healing::Action::restored;
        repair.healing.version = earlier->version;
        repair.earlier = std::move(earlier->checkpoint);
      } else if (checkpoint.certain) {
        repair.healing.action = Healing::Action::removed;
      } else {
        continue;
      }
    }
    repairs.push_back(std::move(repair));
  }
  for (Repair& repair : repairs) {
    const layout::Numbering& numbering = repair.broken.numbering;
    if (repair.healing.action != Healing::Action::removed || repair.broken.name.empty() ||
        numbering.order.empty() || !empties_series(numbering.series, now, repairs))
      continue;
    repair.displaced = TRY(displaced_by(parts, directory, repair.broken));
  }
  return repairs;
}

}  // namespace ckptfs::history
