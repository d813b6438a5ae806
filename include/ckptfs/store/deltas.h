#pragma once

#include <array>
#include <optional>
#include <vector>

#include "ckptfs/formats/scanner.h"
#include "ckptfs/store/content.h"

namespace ckptfs::store {

// One save of a file.
struct SavedFile {
  ContentPtr content;  // Not null.
  // Set if another file describes this file's tensors, instead of its own headers.
  std::optional<std::vector<formats::Tensor>> tensors;
};

struct DeltaJob {
  std::vector<SavedFile> candidates;  // Possible previous saves of `newer`.
  SavedFile newer;
  ContentPtr newest;  // A still later save, if any. Its chunks stay whole.
};

// Of one place in a tensor. A tensor that was trained from it is likely to have some hashes too.
struct Features {
  std::array<uint64_t, 2> hashes{};
  bool is_at_start = true;
};

struct RelativesJob {
  struct Relative {
    SavedFile file;
    bool may_be_base = false;  // Of the job's file.
    bool may_depend = false;   // On the job's file.
  };

  SavedFile file;
  std::vector<Relative> relatives;
  std::vector<ContentPtr> spared;  // Their chunks stay whole.
};

enum class Pace {
  yielding,  // Nearly stops while files are being written or read, or no CPU is spare.
  at_once,
};

}  // namespace ckptfs::store
