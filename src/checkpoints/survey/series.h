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

// Sets each checkpoint's state, and drops the candidates that turn out not to be checkpoints.
Status judge_series(Series& series, std::span<const Pointer> pointers, Writers& writers);

// Whether `last` was overwritten or deleted to make way for `save`, rather than as cleanup after an
// earlier experiment.
Result<bool> was_displaced_by(const LastSave& last, const Checkpoint& save, Writers& writers);

}  // namespace ckptfs::checkpoints
