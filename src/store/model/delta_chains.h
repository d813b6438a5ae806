#pragma once

#include "records.h"

// Deltas and their bases. Each knows the other, so that a chain can be measured from any link, and
// a base that nothing else needs can be taken out of it.
namespace ckptfs::store {

constexpr size_t kMaxDeltaDepth = 8;

struct ChainLink {
  Digest digest;
  ChunkRecord record;
};

// The chunk, its base, that one's base, and so on to one that is stored whole.
using Chain = std::vector<ChainLink>;
Result<Chain> load_chain(kv::Reader& reader, const Digest& digest);

// Whether the chunk could become a delta of `base`, with no loop and no chain too deep or damaged.
Result<bool> may_link(kv::Reader& reader, const ChainLink& chunk, const Digest& base);

}  // namespace ckptfs::store
