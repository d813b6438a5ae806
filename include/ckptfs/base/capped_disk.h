#pragma once

#include <memory>
#include <string>

#include "ckptfs/base/disk.h"

namespace ckptfs {

// `disk`, with the capacity that it would have if `folder` could hold only `max_bytes`. Writes are
// not refused. What bypasses the Disk, as the database does, is seen a moment later.
std::unique_ptr<Disk> capped_disk(Disk& disk, std::string folder, uint64_t max_bytes);

}  // namespace ckptfs
