#include "delta_chains.h"

#include <algorithm>

namespace ckptfs::store {
namespace {

constexpr size_t kMaxDependentsWithoutParity = 3;

Result<bool> has_deltas_deeper_than(kv::Reader& reader, const ChunkRecord& record, size_t depth) {
  if (depth == 0) return !record.dependents.empty();
  for (const Digest& digest : record.dependents) {
    // Outside a transaction, the dependent may just have been freed.
    const std::optional<ChunkRecord> dependent = TRY(find_chunk(reader, digest));
    if (dependent && TRY(has_deltas_deeper_than(reader, *dependent, depth - 1))) return true;
  }
  return false;
}

}  // namespace

Result<Chain> load_chain(kv::Reader& reader, const Digest& digest) {
  Chain chain = {{digest, TRY(load_chunk(reader, digest))}};
  while (const std::optional<ChunkForm::Delta> delta = chain.back().record.form.delta) {
    if (chain.size() > kMaxDeltaDepth) {
      return fail(Errc::corrupt, "chunk {} is more than {} deltas deep", short_name(digest),
                  kMaxDeltaDepth);
    }
    chain.push_back({delta->base, TRY(load_chunk(reader, delta->base))});
  }
  return chain;
}

Result<bool> may_link(kv::Reader& reader, const ChainLink& chunk, const Digest& base) {
  const Result<Chain> above = load_chain(reader, base);
  if (above.is(Errc::corrupt)) return false;
  TRY(above);
  const auto unfit = [&](const ChainLink& link) {
    return link.digest == chunk.digest || link.record.damaged;
  };
  if (above->front().record.dependents.size() >= kMaxDependentsWithoutParity) {
    for (const ChainLink& link : *above) {
      if (!TRY(find_pack(reader, link.record.pack)).value_or(PackRecord()).has_parity) return false;
    }
  }
  return above->size() <= kMaxDeltaDepth && std::ranges::none_of(*above, unfit) &&
         above->front().record.dependents.size() < kMaxDependents &&
         !TRY(has_deltas_deeper_than(reader, chunk.record, kMaxDeltaDepth - above->size()));
}

}  // namespace ckptfs::store
