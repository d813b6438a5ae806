#pragma once

#include <unordered_map>

#include "spooled_content.h"
#include "store/model/contents.h"
#include "store/write/write_buffer.h"

namespace ckptfs::store {

// Brings back the contents that the last process had spooled and not recorded, as they are asked
// for. Nothing may be collected meanwhile. Not thread-safe.
class Recovery {
 public:
  Recovery(const Backing& backing, Contents& contents, Ingest& ingest, WriteBuffer& buffer);

  // Like Contents::open(). Errc::corrupt if a part is lost, as after a power cut.
  Result<PagePtr> open(ContentId id);

 private:
  struct Found {
    SpooledContent content;
    kv::Spool::Hold hold;
  };

  Result<Extent> extent_of(const SpooledContent::Extent& spooled,
                           std::vector<kv::Spool::Hold>& holds);
  Result<ChunkPtr> ingest_again(const SpooledContent::Slice& slice,
                                std::vector<kv::Spool::Hold>& holds);

  const Backing backing_;
  Contents& contents_;
  Ingest& ingest_;
  WriteBuffer& buffer_;
  std::unordered_map<ContentId, Found> found_;
  Buffer stored_;
  Buffer plain_;
};

}  // namespace ckptfs::store
