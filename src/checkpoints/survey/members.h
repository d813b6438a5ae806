#pragma once

#include "checkpoints/saves/last_save.h"

namespace ckptfs::checkpoints {

// Sets each file's `part`: written by the checkpoint's newest save, or left stale by it. `earlier`
// is the series' recorded save, if that had the same name.
Status find_members(Checkpoint& checkpoint, const Checkpoint* earlier, Writers& writers);

}  // namespace ckptfs::checkpoints
