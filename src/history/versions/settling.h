#pragma once

#include <cmath>

#include "ckptfs/history/ancestry.h"
#include "ckptfs/history/versioner.h"

// When directories get their versions.
namespace ckptfs::history {

constexpr double kSettleSeconds = 2;

// Absolute, so that a clock that was set back does not delay work until it catches up.
inline double age(Timestamp time, Timestamp now) { return std::abs(seconds_between(time, now)); }

enum class Loss { bytes, replacement, deletion };

// Decides when versions are made without anyone asking. Thread-safe.
class VersionTriggers {
 public:
  VersionTriggers(kv::Engine& engine, fs::LiveFilesystem& live, Versioner& versioner,
                  const FilePolicy& files, WallClock clock)
      : engine_(engine),
        live_(live),
        versioner_(versioner),
        files_(files),
        clock_(std::move(clock)) {}

  // Makes versions of the directories that have changed and are no longer busy. Returns whether any
  // are still busy.
  Result<bool> version_settled();
  // Makes a version if a change to this file would lose something large or a part of a
  // checkpoint, or delete something that has settled, and no version holds it.
  Status version_before_loss(const fs::Inode& file, Loss loss);

 private:
  Result<bool> is_held(Ancestry& ancestry, const fs::Inode& file, Loss loss);
  Result<bool> has_settled(const fs::Inode& file);
  Result<bool> lies_beside_new_tensors(const fs::Inode& file);
  Result<std::set<InodeId>> busy_directories(Ancestry& ancestry,
                                             const std::vector<fs::ChangedDirectory>& changed);

  kv::Engine& engine_;
  fs::LiveFilesystem& live_;
  Versioner& versioner_;
  const FilePolicy files_;
  const WallClock clock_;
};

}  // namespace ckptfs::history
