#pragma once

#include <optional>

#include "ckptfs/formats/scanner.h"
#include "store/model/extent_map.h"
#include "tensor_cuts.h"

namespace ckptfs::store {

// Chooses where a file's chunks end: at tensor boundaries, or else by content-defined chunking. Not
// thread-safe.
class Cutter {
 public:
  // Reads any headers that have arrived. Call it after each write, before cutting.
  void scan(const ExtentMap& extents);

  // The file is being written again from its start.
  void restart() { *this = Cutter(); }

  // The first cut in [from, to), which is all in memory. None if that depends on bytes still to
  // come, unless `force`.
  std::optional<Cut> next(const ExtentMap& extents, uint64_t from, uint64_t to, bool force) const;

  const formats::Scanner& scanner() const { return scanner_; }

 private:
  formats::Scanner scanner_;
};

}  // namespace ckptfs::store
