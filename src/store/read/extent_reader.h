#pragma once

#include "chunk_cache.h"
#include "ckptfs/store/file_reader.h"
#include "read_ahead.h"
#include "store/model/stored_content.h"

namespace ckptfs::store {

// Turns the extents of one open file into bytes, reading ahead. Thread-safe.
class ExtentReader {
 public:
  ExtentReader(const FileReader& file, ChunkCache& cache, LoadGauge& load)
      : file_(file), cache_(cache), load_(load), prefetches_(cache.loader().prefetch_bytes(), 64) {}

  // See FileReader::read().
  Result<std::vector<SharedBytes>> read(uint64_t offset, size_t length);

 private:
  Result<std::vector<Extent>> without_pages(const std::vector<Extent>& extents);
  Status append_chunk(const Extent& extent, std::vector<SharedBytes>& out);
  using Fetch = std::function<bool(const Chunk::Location&, uint64_t size)>;  // False: stop.
  void look_ahead(ReadAhead ExtentReader::* streams, uint64_t from, uint64_t to,
                  const Fetch& fetch);

  const FileReader& file_;
  ChunkCache& cache_;
  LoadGauge& load_;
  Mutex mutex_;
  ReadAhead streams_ GUARDED_BY(mutex_);
  // A longer window for downloads: the one for decoding is too short to keep a server busy.
  ReadAhead prefetches_ GUARDED_BY(mutex_);
  // Keeps loaded the pages that streams are passing through.
  std::array<StoredContent::Extents, 2 * ReadAhead::kStreams> recent_pages_ GUARDED_BY(mutex_);
  size_t next_page_ GUARDED_BY(mutex_) = 0;
};

// The reads count towards `load`.
Result<std::unique_ptr<FileReader>> read_content(const ContentPtr& content, ChunkCache& cache,
                                                 LoadGauge& load);

}  // namespace ckptfs::store
