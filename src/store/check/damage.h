#pragma once

#include "store/model/contents.h"

// Finds damaged contents from the records alone. A summary key spares a healthy store the search:
// it is 0 if no chunk was ever flagged as damaged, 1 if any was, and absent if unknown.
namespace ckptfs::store {

// Call in every transaction that flags a chunk as damaged.
void note_damage(kv::Transaction& transaction);

// See the Store methods of the same names.
Status summarize_damage(kv::Engine& engine);
Result<bool> is_known_damaged(kv::Reader& reader, Contents& contents, ContentId id);

}  // namespace ckptfs::store
