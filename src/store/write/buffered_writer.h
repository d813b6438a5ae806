#pragma once

#include "ckptfs/store/draft.h"
#include "store/model/contents.h"
#include "store/read/chunk_cache.h"
#include "store/traffic.h"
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
