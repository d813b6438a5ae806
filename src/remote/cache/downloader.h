#pragma once

#include "ckptfs/base/thread_pool.h"
#include "ckptfs/remote/connection.h"
#include "disk_cache.h"

namespace ckptfs::remote {

// Fetches packs from the bucket in aligned pieces, each with one request and into one file of the
// disk cache. Concurrent readers of a piece share one request. Thread-safe.
class Downloader {
 public:
  static constexpr uint64_t kPieceSize = 4 * kMiB;

  Downloader(Disk& disk, DiskCache& disk_cache, Connection& connection);

  static std::string piece_name(const std::string& pack, uint64_t offset);

  // The range must lie within one piece. Errors are as for fetch().
  Status read(const std::string& pack, uint64_t offset, MutableBytes into);

  // Starts downloading the piece, if the cache has room for it.
  void prefetch(const std::string& pack, uint64_t offset);

  // Straight from the bucket: up to `limit` bytes, and Errc::corrupt for fewer than `least`. Any
  // failure that says nothing about the pack itself is Errc::unavailable.
  Status fetch(const std::string& pack, uint64_t offset, size_t least, size_t limit,
               std::string& into);

 private:
  // Guarded by the downloader's mutex.
  struct Download {
    bool started = false;
    std::optional<Status> outcome;
  };

  Status download(const std::string& pack, uint64_t offset, bool wait);
  Status fetch_into_cache(const std::string& pack, uint64_t offset);

  Disk& disk_;
  DiskCache& disk_cache_;
  Connection& connection_;
  std::atomic<uint64_t> running_ = 0;
  Mutex mutex_;
  Condition finished_;
  std::map<std::string, std::shared_ptr<Download>> downloads_ GUARDED_BY(mutex_);
  std::vector<std::string> spare_buffers_ GUARDED_BY(mutex_);  // Until all downloads have ended.
  ThreadPool fetchers_;
};

}  // namespace ckptfs::remote
