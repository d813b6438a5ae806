#pragma once

#include "records.h"

// Reference counts. A chunk or content that nothing refers to has an "unused" key, from the
// transaction that records it on, and those keys are all that the collector looks at.
namespace ckptfs::store {

Result<uint64_t> content_references(kv::Reader& reader, ContentId id);

// Records a content, as yet unused, and counts its references.
Status add_content(kv::Transaction& transaction, ContentId id, const ContentRecord& record);

// These do nothing to what has been referred to again. The first returns the extents let go.
Result<size_t> free_content(kv::Transaction& transaction, ContentId id);
Status free_chunk(kv::Transaction& transaction, const Digest& digest);

// A chunk's record no longer points where `record` does.
Status vacate(kv::Transaction& transaction, const ChunkRecord& record);

}  // namespace ckptfs::store
