#pragma once

#include "chunk_cache.h"
#include "ckptfs/store/draft.h"
#include "contents.h"
#include "traffic.h"
#include "write_buffer.h"

namespace ckptfs::store {

struct DraftServices {
  WriteBuffer& buffer;
  Ingest& ingest;
  Contents& contents;
  ChunkCache& cache;
  Health& health;
  Traffic& traffic;
  bool shared = false;
};

Result<std::shared_ptr<Draft>> make_draft(const DraftServices& services, const ContentPtr& base);

}  // namespace ckptfs::store
