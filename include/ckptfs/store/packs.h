#pragma once

#include <vector>

#include "ckptfs/base/ids.h"
#include "ckptfs/kv/engine.h"

// What those who keep packs elsewhere need to know of them.
namespace ckptfs::store {

std::string pack_name(PackId id);
std::optional<PackId> pack_named(std::string_view name);
// In order, without the names that are no pack's.
std::vector<PackId> packs_named(const std::vector<std::string>& names);

Status for_each_pack_size(kv::Reader& reader, const std::function<Status(PackId, uint64_t)>& visit);

// Before the store is opened. Returns the next id that it will use.
Result<PackId> skip_pack_ids(kv::Transaction& transaction, uint64_t count);

}  // namespace ckptfs::store
