#pragma once

#include <optional>

#include "ckptfs/layout/scanner.h"
#include "extent_map.h"

namespace ckptfs::store {

// Chooses where a file's chunks end: at each large tensor's edges and at fixed steps inside it, and
// by content everywhere else. Not thread-safe.
class Cutter {
 public:
  // Smaller tensors are cut together with their neighbours and the headers between.
  static constexpr uint64_t kMinTensorSize = 32 * kKiB;

  struct Cut {
    uint64_t end = 0;
    Element element;
  };

  // Reads any headers that have arrived. Call it after each write, before cutting.
  void scan(const ExtentMap& extents);

  // The file is being written again from its start.
  void restart() { *this = Cutter(); }

  // The first cut in [from, to), which is all in memory. None if that depends on bytes still to
  // come, unless `force`.
  std::optional<Cut> next(const ExtentMap& extents, uint64_t from, uint64_t to, bool force) const;

  const layout::Scanner& scanner() const { return scanner_; }

 private:
  layout::Scanner scanner_;
  std::vector<size_t> large_tensors_;  // Indexes into the scanner's.
  size_t tensors_seen_ = 0;
};

}  // namespace ckptfs::store
