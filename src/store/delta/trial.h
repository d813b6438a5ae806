#pragma once

#include "matching.h"

namespace ckptfs::store {

struct Trial {
  uint64_t matched_bytes = 0;
  uint64_t saved_bytes = 0;  // An estimate for the whole file.
  bool wants_new_cuts = false;
};

// Tries deltas on a few samples of the matches, as if the two files' chunks lined up.
Result<Trial> try_deltas(kv::Reader& records, const FileMap& older, const FileMap& newer,
                         std::span<const Match> matches);

}  // namespace ckptfs::store
