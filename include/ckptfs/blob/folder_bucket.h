#pragma once

#include "ckptfs/base/disk.h"
#include "ckptfs/blob/bucket.h"

namespace ckptfs::blob {

// Objects as the files of a folder, which other machines may have mounted too. One that was being
// written in a crash may exist in part.
std::unique_ptr<Bucket> folder_bucket(Disk& disk, std::string directory);

}  // namespace ckptfs::blob
