#pragma once

#include <unordered_map>

#include "ckptfs/base/ids.h"
#include "ckptfs/kv/engine.h"
#include "ckptfs/store/pack_store.h"

namespace ckptfs::store {

// Errc::corrupt if a pack is newer than the records: they have been rolled back, and collecting
// would remove good packs.
Status check_not_rolled_back(kv::Engine& engine, const std::vector<PackId>& sorted_packs);

// Rebuilds the chunk and pack records from the contents and the packs' indexes, in one transaction,
// and returns how many keys changed. A chunk keeps its location if that is still valid; a chunk
// found nowhere is flagged as damaged. No store on the engine may be at work.
Result<uint64_t> rebuild_records(kv::Engine& engine, PackStore& files);

// The whole packs that have no record and are not among the freed. Unless it is a dry run, they are
// set aside. No store on the engine may be at work.
Result<uint64_t> count_unknown_packs(kv::Engine& engine, PackStore& files, bool dry_run);

// Recomputes every content's reference count, given the references from outside the store. Returns
// how many keys changed.
Result<uint64_t> recount_contents(kv::Transaction& transaction,
                                  std::unordered_map<ContentId, uint64_t> references);

}  // namespace ckptfs::store
