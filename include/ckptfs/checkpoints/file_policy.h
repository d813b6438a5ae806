#pragma once

#include "ckptfs/history/hooks.h"

namespace ckptfs::checkpoints {

// Whether a file may hold tensors, going by its inode alone.
bool may_hold_tensors(const fs::Inode& inode);

// Tells history which files may hold tensors, and which names are temporary.
history::FilePolicy file_policy();

}  // namespace ckptfs::checkpoints
