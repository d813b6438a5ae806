#pragma once

#include <vector>

#include "ckptfs/store/content.h"

namespace ckptfs::store {

// One save of a file.
struct SavedFile {
  ContentPtr content;  // Not null.
  // For the data of a TensorFlow bundle: the index that describes it, and which shard it is.
  ContentPtr index;
  uint64_t shard = 0;
};

struct DeltaJob {
  std::vector<SavedFile> candidates;  // For the save before `newer`.
  SavedFile newer;
  ContentPtr newest;  // If there is a still later one. Its chunks stay whole.
};

enum class Pace {
  yielding,  // It all but stops while files are being written or read, or no CPU is spare.
  at_once,
};

}  // namespace ckptfs::store
