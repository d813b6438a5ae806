#pragma once

#include "checkpoints/saves/last_save.h"
#include "pointers.h"

// The state of one checkpoint, from its files, its writers and its neighbours.
namespace ckptfs::checkpoints {

struct Neighbours {
  const Checkpoint* previous = nullptr;  // The last save before it that is, or may be, complete.
  std::span<const Checkpoint* const> older;  // The few complete ones before that.
  const LastSave* own = nullptr;             // The recorded save, if that had its name.
  const LastSave* displaced = nullptr;       // The recorded save, if that was deleted for it.
  bool job_went_on = false;                  // To a later save.
  std::span<const Pointer> pointers;
};

// Its members must have been found.
Status judge(Checkpoint& checkpoint, const Neighbours& neighbours, Writers& writers);

}  // namespace ckptfs::checkpoints
