#pragma once

#include "ckptfs/base/disk.h"

// `backups/` has a copy of format.json and of bucket.json, without which a store does not open.
namespace ckptfs::volume {

Status keep_spare_copies(Disk& disk, const std::string& store);
bool has_spare_copies(Disk& disk, const std::string& store);

// Puts back each file that is missing or does not parse, and returns their names. A damaged one
// stays, with `.damaged` after its name.
Result<std::vector<std::string>> restore_spare_copies(Disk& disk, const std::string& store,
                                                      bool dry_run);

}  // namespace ckptfs::volume
