#pragma once

#include <unordered_map>

#include "store/model/records.h"

namespace ckptfs::store {

// What is known of where a chunk is.
struct KnownLocations {
  std::optional<ChunkRecord> recorded;  // Marked as damaged if its pack has gone.
  std::vector<ChunkRecord> others;      // From the packs' indexes.
};

// Gives each recorded chunk a place, and each base that those need, such that every chain ends in
// a whole chunk within the limits. The records have their dependents, and no references.
std::unordered_map<Digest, ChunkRecord> choose_places(
    const std::unordered_map<Digest, KnownLocations>& chunks);

}  // namespace ckptfs::store
