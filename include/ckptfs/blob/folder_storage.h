#pragma once

#include "ckptfs/base/disk.h"
#include "ckptfs/blob/storage.h"

namespace ckptfs::blob {

// A file per object, in a directory that exists.
std::unique_ptr<Storage> folder_storage(Disk& disk, std::string directory);

}  // namespace ckptfs::blob
