#pragma once

#include "checkpoints/saves/last_save.h"

namespace ckptfs::checkpoints {

// Says of each file whether the checkpoint's newest save wrote it, or left it stale. `earlier` is
// the series' recorded save, if that had the same name.
Status find_members(Checkpoint& checkpoint, const Checkpoint* earlier, Writers& writers);

}  // namespace ckptfs::checkpoints
