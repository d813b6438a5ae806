#pragma once

#include "ckptfs/base/disk.h"
#include "ckptfs/blob/bucket.h"

namespace ckptfs::blob {

// Stores objects as files in a folder, which other machines may mount too. A crash can leave an
// object partly written.
std::unique_ptr<Bucket> folder_bucket(Disk& disk, std::string directory);

}  // namespace ckptfs::blob
