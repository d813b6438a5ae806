#pragma once

#include "ckptfs/base/load_gauge.h"
#include "ckptfs/store/file_writer.h"
#include "cutter.h"
#include "store/model/contents.h"
#include "store/read/chunk_cache.h"
#include "write_buffer.h"

namespace ckptfs::store {

struct FileServices {
  WriteBuffer& buffer;
  Ingest& ingest;
  Contents& contents;
  ChunkCache& cache;
  HeaderBudget& headers;
  Health& health;
  LoadGauge& load;
};

Result<std::shared_ptr<FileWriter>> make_writer(const FileServices& services,
                                                const ContentPtr& base, WriteObserver& observer);

}  // namespace ckptfs::store
