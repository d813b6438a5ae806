#include "heal_plan.h"

#include <algorithm>

#include "ancestry.h"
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

struct Earlier {
  Checkpoint checkpoint;
  uint64_t version = 0;
};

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

}  // namespace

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
  return repairs;
}

}  // namespace ckptfs::history
