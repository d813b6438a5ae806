#pragma once

#include "checkpoints/saves/last_save.h"
#include "pointers.h"

namespace ckptfs::checkpoints {

// One job's saves in one directory, oldest first.
struct Series {
  std::vector<Checkpoint> checkpoints;
  std::optional<LastSave> last_save;

  const Checkpoint* newest_complete() const;
};

// Sets the state of each, and drops those that turn out to be no checkpoints.
Status judge_series(Series& series, std::span<const Pointer> pointers, Writers& writers);

// Whether the recorded save was overwritten or deleted for this one's sake, and not as the end of
// an earlier experiment.
Result<bool> was_displaced_by(const LastSave& last, const Checkpoint& save, Writers& writers);

}  // namespace ckptfs::checkpoints
