#pragma once

#include <vector>

#include "ckptfs/base/ids.h"
#include "ckptfs/kv/engine.h"
#include "ckptfs/store/pack_store.h"

// Pack names and records, for modules that store packs elsewhere.
namespace ckptfs::store {

std::string pack_name(PackId id);
std::optional<PackId> pack_named(std::string_view name);
// The sorted ids of these pack names. Other names are ignored.
std::vector<PackId> packs_named(const std::vector<std::string>& names);

Status for_each_pack_size(kv::Reader& reader, const std::function<Status(PackId, uint64_t)>& visit);

Result<std::optional<uint64_t>> recorded_size(kv::Reader& reader, PackId id);

// Reads a whole pack into `memory`, and mends it as far as its parity allows. What is unreadable
// or missing from its end reads as zeros. Errc::not_found if there is no such pack.
struct MendedPack {
  Bytes bytes;
  size_t damaged_blocks = 0;
  bool is_mended = true;  // As far as its parity can tell.
};
Result<MendedPack> read_and_mend(PackReader& packs, PackId id, uint64_t size, Buffer& memory);

// The collector then moves the chunks that can be read, and flags the others.
Status flag_damaged_pack(kv::Engine& engine, PackId id);

// Keeps a whole pack that has no record for a week, unless it is being kept already.
Status set_pack_aside(kv::Engine& engine, PackId id, uint64_t size);

// Whether the pack is in use, or has been freed and is being kept.
Result<bool> is_pack_kept(kv::Reader& reader, PackId id);
// The pack that this key says is retired, if it is such a key.
std::optional<PackId> retired_pack_of(std::string_view key);

// Where a chunk's record says that its bytes are.
struct ChunkPlace {
  PackId pack;
  uint64_t offset = 0;
  bool is_delta = false;
};
Result<ChunkPlace> place_of_chunk(std::string_view record);

// Skips `count` pack ids, and returns the next. Call before the store is opened.
Result<PackId> skip_pack_ids(kv::Transaction& transaction, uint64_t count);

}  // namespace ckptfs::store
