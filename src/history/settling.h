#pragma once

#include <cmath>

#include "ancestry.h"
#include "versioning.h"

// When directories get their versions.
namespace ckptfs::history {

constexpr double kSettleSeconds = 2;

// A clock that was set back must not put anything off until it has caught up.
inline double age(Timestamp time, Timestamp now) { return std::abs(seconds_between(time, now)); }

// The directories in or below which something other than a log has changed in the last moments.
Result<std::set<InodeId>> busy_directories(Parts& parts, Ancestry& ancestry,
                                           const std::vector<fs::ChangedDirectory>& changed);

struct Settled {
  std::set<InodeId> busy;
  bool more_to_come = false;
};

// Cuts versions of the directories that have changed and are no longer busy.
Result<Settled> cut_settled(Parts& parts);

enum class Loss { bytes, replacement, deletion };

// Cuts a version if a change to this file would lose something large, or a part of a complete
// checkpoint, that no version holds.
Status cut_before_loss(Parts& parts, const fs::Inode& file, Loss loss);

}  // namespace ckptfs::history
