#pragma once

#include "ckptfs/base/disk.h"

namespace ckptfs {

// A disk whose capacity is limited to what `folder` may take: `max_bytes` if that is given, and
// what a quota has been found to allow. statvfs() shows no quota, so the folder's size at a write
// that fails stands for it, until a probe shows that there is room again. It refuses no write
// itself. What bypasses the Disk, as the database does, is seen a moment later.
std::unique_ptr<Disk> capped_disk(Disk& disk, std::string folder,
                                  std::optional<uint64_t> max_bytes);

}  // namespace ckptfs
