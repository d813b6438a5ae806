#pragma once

#include <unordered_map>

#include "store/model/records.h"

namespace ckptfs::store {

// The known locations of one chunk.
struct KnownLocations {
  std::optional<ChunkRecord> recorded;  // Flagged as damaged if its pack is gone.
  std::vector<ChunkRecord> others;      // From the packs' indexes.
};

// Chooses a location for each recorded chunk and each base it needs, so that every delta chain ends
// in a whole chunk within the limits. The results list dependents, but count no references.
std::unordered_map<Digest, ChunkRecord> choose_places(
    const std::unordered_map<Digest, KnownLocations>& chunks);

}  // namespace ckptfs::store
