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

// Mends a store that is not open: its database from a backup, if it cannot be read whole, the
// records that the packs' own indexes can give, and every count. It can be cut off and run again. A
// dry run works on the database that it would end up with, but keeps nothing.
Result<Repaired> repair(Disk& disk, const Folder& folder, bool dry_run);

}  // namespace ckptfs::volume
