#pragma once

#include "ckptfs/base/ids.h"
#include "ckptfs/kv/engine.h"

// What those who keep packs elsewhere need to know of them.
namespace ckptfs::store {

std::string pack_name(PackId id);
std::optional<PackId> pack_named(std::string_view name);

// Before the store is opened. Returns the next id that it will use.
Result<PackId> skip_pack_ids(kv::Transaction& transaction, uint64_t count);

}  // namespace ckptfs::store
