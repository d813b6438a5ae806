#pragma once

#include "ckptfs/base/thread_pool.h"
#include "ckptfs/remote/connection.h"
#include "disk_cache.h"

namespace ckptfs::remote {

// Fetches packs from the bucket in aligned pieces, each a request and then a file on the
// disk_cache. Two readers of one piece share one request. Thread-safe.
class Downloader {
 public:
  static constexpr uint64_t kPieceSize = 4 * kMiB;

  Downloader(Disk& disk, DiskCache& disk_cache, Connection& connection);

  static std::string piece_name(const std::string& pack, uint64_t offset);

  // Within one piece. Errors are as those of fetch().
  Status read(const std::string& pack, uint64_t offset, MutableBytes into);

  // Gets the piece ahead of need, if there is room for it.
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
