#pragma once

#include "records.h"

// Reference counts. A chunk or content that nothing refers to has an "unused" key, from the
// transaction that records it on, and a chunk that only deltas need has a "base-only" key. Those
// keys are all that the collector looks at.
namespace ckptfs::store {

Result<uint64_t> content_references(kv::Reader& reader, ContentId id);

// Records a content, as yet unused, and counts its references.
Status add_content(kv::Transaction& transaction, ContentId id, const ContentRecord& record);

// Whichever of those two keys the chunk has.
std::optional<std::string> garbage_key(const Digest& digest, const ChunkRecord& record);

// Gives a chunk its first place, or takes it from the one in `old` to another. The caller has
// seen that it may link to its base.
Status place_chunk(kv::Transaction& transaction, const Digest& digest,
                   const std::optional<ChunkRecord>& old, PackId pack, const ChunkForm& form);

// These do nothing to what has been referred to again. The first returns the extents let go, and
// the second whether it let go of a base.
Result<size_t> free_content(kv::Transaction& transaction, ContentId id);
Result<bool> free_chunk(kv::Transaction& transaction, const Digest& digest);

}  // namespace ckptfs::store
