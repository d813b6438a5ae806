#pragma once

#include <unordered_map>

#include "ckptfs/base/ids.h"
#include "ckptfs/kv/engine.h"
#include "ckptfs/store/pack_store.h"

namespace ckptfs::store {

// Errc::corrupt if a pack is newer than the records: they have been rolled back, and collecting
// would remove good packs.
Status check_not_rolled_back(kv::Engine& engine, const std::vector<PackId>& sorted_packs);

// Derives the records of chunks and packs from the contents and the packs' own indexes, in one
// transaction, and returns how many keys that changed. A chunk keeps its place if that still
// serves; one that is nowhere is marked as damaged. No store may be open on the engine.
Result<uint64_t> rebuild_records(kv::Engine& engine, PackStore& files);

// Sets the counts of all contents, given the references from outside the store, and returns how
// many keys that changed.
Result<uint64_t> recount_contents(kv::Transaction& transaction,
                                  std::unordered_map<ContentId, uint64_t> references);

}  // namespace ckptfs::store
