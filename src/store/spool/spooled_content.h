#pragma once

#include "ckptfs/base/element.h"
#include "ckptfs/kv/spool.h"
#include "store/model/records.h"

namespace ckptfs::store {

// An unrecorded content as the spool has it. docs/internals/format.md gives the bytes.
struct SpooledContent {
  // A slice of a chunk that was not durable.
  struct Slice {
    kv::Spool::Place place;
    uint64_t skip = 0;
    uint32_t plain_size = 0;  // Zero unless the spool has the chunk encoded.
    Element element;
  };
  struct Extent {
    uint64_t offset = 0;
    uint64_t length = 0;
    std::variant<std::string, ContentRecord::ChunkSlice, ContentId, Slice>
        source;  // The id is a page's.
  };

  ContentId id;
  uint64_t size = 0;
  std::vector<Extent> extents;
};

std::string encode_spooled(const SpooledContent& content);
Result<SpooledContent> decode_spooled(std::string_view record);

}  // namespace ckptfs::store
