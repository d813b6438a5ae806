#pragma once

#include <optional>

#include "ckptfs/tensors/catalog.h"

namespace ckptfs::tensors {

// A complex number counts as two values.
struct Figures {
  uint64_t nan = 0;
  uint64_t inf = 0;
  double squares = 0;  // Of the finite values.

  // The rest compare with a counterpart. A NaN equals a NaN.
  uint64_t compared = 0;
  uint64_t changed = 0;
  // These cover the pairs in which both are finite.
  double max_difference = 0;
  double squared_differences = 0;

  void operator+=(const Figures& more);
};

// A tensor of one catalog, and perhaps one of another.
struct Pair {
  const Tensor* own = nullptr;
  const Tensor* other = nullptr;  // Ignored unless it has the same shape, and numbers.
};

// None for a type whose numbers are not read, such as a packed one. Uses up to 8 threads, and at
// most 6 MiB for each.
Result<std::vector<std::optional<Figures>>> measure(const Catalog& own, const Catalog& other,
                                                    std::span<const Pair> pairs,
                                                    Progress& progress);

}  // namespace ckptfs::tensors
