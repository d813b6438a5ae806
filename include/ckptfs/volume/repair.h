#pragma once

#include "ckptfs/base/clock.h"
#include "ckptfs/volume/volume.h"

// Both repairs are safe to interrupt and run again. A dry run keeps nothing.
namespace ckptfs::volume {

struct RepairOptions {
  bool dry_run = false;
  bool allow_rollback = false;  // Without it, a repair that would lose commits fails.
};

struct Repaired {
  // If the database had to be replaced: why, the time of its last commit, and where the old one now
  // is, if there was one.
  std::string fault;
  std::optional<Timestamp> came_back_to;
  std::string set_aside;
  bool rolls_back = false;  // Commits after that time are lost, or may be.
  uint64_t mended_records = 0;
  uint64_t unknown_packs = 0;  // Whole, and set aside.
};

// For a closed store that is not shared. Rebuilds an unreadable database from its backup. Without a
// bucket, it then rebuilds records from the packs' indexes, and recomputes every count.
Result<Repaired> repair(Disk& disk, const Folder& folder, const RepairOptions& options);

// Brings a shared store's records level with its packs, as after its database has been restored.
// Errc::busy while it is mounted anywhere.
Result<Repaired> repair_shared(Volume& volume, const RepairOptions& options, Progress& progress);

}  // namespace ckptfs::volume
