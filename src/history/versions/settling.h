#pragma once

#include <cmath>

#include "ckptfs/history/ancestry.h"
#include "ckptfs/history/versioner.h"

// When directories get their versions.
namespace ckptfs::history {

constexpr double kSettleSeconds = 2;

// A clock that was set back must not put anything off until it has caught up.
inline double age(Timestamp time, Timestamp now) { return std::abs(seconds_between(time, now)); }

// Cuts versions of the directories that have changed and are no longer busy. Returns whether any
// are still busy.
Result<bool> cut_settled(Parts& parts);

enum class Loss { bytes, replacement, deletion };

// Cuts a version if a change to this file would lose something large, or a part of a
// checkpoint, that no version holds.
Status cut_before_loss(Parts& parts, const fs::Inode& file, Loss loss);

}  // namespace ckptfs::history
