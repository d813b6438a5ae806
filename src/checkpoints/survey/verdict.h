#pragma once

#include "checkpoints/saves/last_save.h"
#include "pointers.h"

// The state of one checkpoint, from its files, its writers and its neighbours.
namespace ckptfs::checkpoints {

struct Neighbours {
  const Checkpoint* previous = nullptr;      // The nearest earlier save that may be complete.
  std::span<const Checkpoint* const> older;  // Up to two complete saves before `previous`.
  const LastSave* own = nullptr;             // The recorded save, if it had the same name.
  const LastSave* displaced = nullptr;       // The recorded save, if deleted for this one.
  bool job_went_on = false;                  // The job has begun a later save.
  std::span<const Pointer> pointers;
  bool follows_thinned = false;  // Its series has had optimizers.
};

// Sets the checkpoint's state. Call find_members() first.
Status judge(Checkpoint& checkpoint, const Neighbours& neighbours, Writers& writers);

}  // namespace ckptfs::checkpoints
