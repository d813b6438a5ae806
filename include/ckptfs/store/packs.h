#pragma once

#include <vector>

#include "ckptfs/base/ids.h"
#include "ckptfs/kv/engine.h"

// Pack names and records, for modules that store packs elsewhere.
namespace ckptfs::store {

std::string pack_name(PackId id);
std::optional<PackId> pack_named(std::string_view name);
// The sorted ids of these pack names. Other names are ignored.
std::vector<PackId> packs_named(const std::vector<std::string>& names);

Status for_each_pack_size(kv::Reader& reader, const std::function<Status(PackId, uint64_t)>& visit);

// Skips `count` pack ids, and returns the next. Call before the store is opened.
Result<PackId> skip_pack_ids(kv::Transaction& transaction, uint64_t count);

}  // namespace ckptfs::store
