#pragma once

#include "chunk_cache.h"
#include "read_ahead.h"
#include "store/model/stored_content.h"

namespace ckptfs::store {

// Turns the extents of one open file into bytes, reading ahead. Thread-safe.
class ExtentReader {
 public:
  // The file's extents in [from, to), clipped.
  using Source = std::function<std::vector<Extent>(uint64_t from, uint64_t to)>;

  explicit ExtentReader(ChunkCache& cache) : cache_(cache) {}

  // The bytes of [from, to), given its extents. `source` is asked only for what lies ahead.
  Result<std::vector<SharedBytes>> read(const std::vector<Extent>& extents, uint64_t from,
                                        uint64_t to, const Source& source);

 private:
  Result<std::vector<Extent>> without_pages(const std::vector<Extent>& extents);
  Status append_chunk(const Extent& extent, std::vector<SharedBytes>& out);
  using Fetch = std::function<bool(const Chunk::Location&, uint64_t size)>;  // False if it is full.
  void look_ahead(ReadAhead ExtentReader::* streams, uint64_t from, uint64_t to,
                  const Source& source, const Fetch& fetch);

  ChunkCache& cache_;
  Mutex mutex_;
  ReadAhead streams_ GUARDED_BY(mutex_);
  // A server is far enough away that decoding ahead would not keep its requests busy.
  ReadAhead downloads_ GUARDED_BY(mutex_){96 * kMiB, 64};
  // Keeps loaded the pages that streams are passing through.
  std::array<StoredContent::Extents, 2 * ReadAhead::kStreams> recent_pages_ GUARDED_BY(mutex_);
  size_t next_page_ GUARDED_BY(mutex_) = 0;
};

}  // namespace ckptfs::store
