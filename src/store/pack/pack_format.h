#pragma once

#include "ckptfs/store/pack_store.h"
#include "ckptfs/store/packs.h"
#include "store/model/records.h"

// A pack is a header, stored chunks, padding, an index, a trailer and parity.
// docs/internals/format.md has the bytes.
namespace ckptfs::store {

struct IndexEntry {
  Digest digest;
  ChunkForm form;
};

constexpr size_t kPackHeaderSize = 64;

std::string pack_header(PackId id);

// The padding, index and trailer after `chunks_end`. Aligns the pack's size for direct I/O.
std::string pack_footer(PackId id, uint64_t chunks_end, const std::vector<IndexEntry>& index);
size_t max_footer_size(size_t chunk_count);

// Errc::corrupt if the pack is missing, short or damaged.
Result<Bytes> read_from_pack(PackReader& packs, PackId id, uint64_t offset, size_t length,
                             Buffer& scratch);
Result<std::vector<IndexEntry>> read_index(PackReader& packs, PackId id, const PackRecord& pack);

// For a pack that has no record: one with no live bytes, and the index.
struct FoundPack {
  PackRecord record;
  std::vector<IndexEntry> index;
};
Result<FoundPack> examine_pack(PackReader& packs, PackId id, uint64_t size);

// By its header or its end, since either may be damaged.
bool has_parity(Bytes pack);

}  // namespace ckptfs::store
