#pragma once

#include "ckptfs/fs/records.h"

namespace ckptfs::fs {

// Whether the file that is about to be overwritten makes sense only with others of the same save.
// Its old bytes among their new ones would load without complaint, as a mix of two steps.
Result<bool> is_shard(kv::Reader& reader, const Inode& file);

}  // namespace ckptfs::fs
