#pragma once

#include "ckptfs/base/ids.h"
#include "ckptfs/kv/engine.h"

// What those who keep packs elsewhere need to know of them.
namespace ckptfs::store {

std::string pack_name(PackId id);
std::optional<PackId> pack_named(std::string_view name);

// Skips far past any id that an earlier writer, which may still be running, can reach.
Status start_pack_epoch(kv::Transaction& transaction);

}  // namespace ckptfs::store
