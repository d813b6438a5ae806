#pragma once

#include "records.h"

// Delta chains are linked both ways, so that a chain's depth can be measured from any link, and a
// base that no content needs can be taken out of its chain.
namespace ckptfs::store {

constexpr size_t kMaxDeltaDepth = 8;

struct ChainLink {
  Digest digest;
  ChunkRecord record;
};

// The chunk, its base, the base's base, and so on up to a chunk that is stored whole.
using Chain = std::vector<ChainLink>;
Result<Chain> load_chain(kv::Reader& reader, const Digest& digest);

// Whether the chunk could become a delta of `base`, with no loop and no chain too deep or damaged.
// More than three may depend on a base only if it has parity.
Result<bool> may_link(kv::Reader& reader, const ChainLink& chunk, const Digest& base);

}  // namespace ckptfs::store
