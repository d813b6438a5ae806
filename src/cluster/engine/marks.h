#pragma once

#include "ckptfs/kv/engine.h"

// Marks for removal; see kv::Coordinator. A mark is the value of an unused key.
namespace ckptfs::cluster {

// Returns the keys with their marks. Those that have gone meanwhile are left out.
Result<std::vector<kv::Row>> mark_for_removal(kv::Engine& engine, std::vector<kv::Row> unused);
Status unmark(kv::Engine& engine, const std::string& unused_key);

}  // namespace ckptfs::cluster
