#pragma once

#include "ckptfs/history/hooks.h"

namespace ckptfs::checkpoints {

// Whether a file may hold tensors, going by its inode alone.
bool may_hold_tensors(const fs::Inode& inode);

// What history is told of the frameworks' names.
history::FilePolicy file_policy();

}  // namespace ckptfs::checkpoints
