#pragma once

#include "records.h"

// Reference counts. A chunk or content that nothing refers to has an "unused" key, from the
// transaction that records it on, and a chunk that only deltas need has a "base-only" key. Those
// keys are all that the collector looks at.
namespace ckptfs::store {

Result<uint64_t> content_references(kv::Reader& reader, ContentId id);

// Records a content, as yet unused, and counts its references.
Status add_content(kv::Transaction& transaction, ContentId id, const ContentRecord& record);

// The chunk's "unused" or "base-only" key; none if a content refers to the chunk.
std::optional<std::string> garbage_key(const Digest& digest, const ChunkRecord& record);

// Records a chunk's location, moving it from `old` if it had one. For a delta, the caller must have
// checked may_link().
Status place_chunk(kv::Transaction& transaction, const Digest& digest,
                   const std::optional<ChunkRecord>& old, PackId pack, const ChunkForm& form);

// Both do nothing if the record is in use again. free_content() returns the number of extents
// released, and free_chunk() whether it released a delta base.
Result<size_t> free_content(kv::Transaction& transaction, ContentId id);
Result<bool> free_chunk(kv::Transaction& transaction, const Digest& digest);

}  // namespace ckptfs::store
