#pragma once

#include <optional>
#include <vector>

#include "ckptfs/formats/scanner.h"
#include "ckptfs/store/content.h"

namespace ckptfs::store {

// One save of a file.
struct SavedFile {
  ContentPtr content;  // Not null.
  // For a file that is described by another, and not by headers of its own.
  std::optional<std::vector<formats::Tensor>> tensors;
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
