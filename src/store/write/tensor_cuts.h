#pragma once

#include <span>

#include "ckptfs/formats/scanner.h"

namespace ckptfs::store {

struct Cut {
  uint64_t end = 0;
  Element element;
  bool is_loose = false;  // No tensor fixes `end`; the chunk may end sooner.
};

// Where the chunk that starts at `from` ends. Cuts fall at the edges of each large tensor and at
// fixed steps inside it, and between groups of small ones, so they line up from save to save.
Cut cut_by_tensors(std::span<const formats::Tensor> tensors, uint64_t from);

}  // namespace ckptfs::store
