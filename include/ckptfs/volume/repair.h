#pragma once

#include <optional>

#include "ckptfs/base/clock.h"
#include "ckptfs/fs/audit.h"
#include "ckptfs/volume/folder.h"

namespace ckptfs::volume {

struct Repaired {
  // If the database had to be replaced: why, the moment that the tree is back at, and where the
  // old database now is, if there was one.
  std::string loss;
  std::optional<Timestamp> came_back_to;
  std::string set_aside;

  uint64_t mended_records = 0;
};

// Repairs a store that is not open. Restores the database from a backup if it is unreadable,
// rebuilds records from the packs' indexes, and recomputes every count. Safe to interrupt and run
// again. A dry run works on the database that a repair would use, but keeps nothing.
Result<Repaired> repair(Disk& disk, const Folder& folder, bool dry_run);

}  // namespace ckptfs::volume
