#pragma once

#include "store/model/contents.h"

// Which contents are known to be damaged, from the records alone. One counter spares a sound store
// the search: it is 0 if no chunk was ever marked, 1 if any was, and absent if that is unknown.
namespace ckptfs::store {

// Belongs in each transaction that marks a chunk as damaged.
void note_damage(kv::Transaction& transaction);

// See Store for these two.
Status summarize_damage(kv::Engine& engine);
Result<bool> is_known_damaged(kv::Reader& reader, Contents& contents, ContentId id);

}  // namespace ckptfs::store
