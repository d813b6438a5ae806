#pragma once

#include <fuse_lowlevel.h>

#include <functional>
#include <vector>

#include "ckptfs/base/thread_pool.h"
#include "ckptfs/fs/cache_notices.h"

namespace ckptfs::fuse {

// Sends invalidations to the kernel while it exists. Those for uncached items fail harmlessly.
//
// A notice may wait, unkillably, for a request to be answered. So it is sent by a thread that holds
// no descriptor but the device: a killed daemon then frees the store, and its successor answers.
class KernelCache final : public fs::Cache {
 public:
  KernelCache(fs::CacheNotices& notices, fuse_session* session)
      : notices_(notices), session_(session) {
    notices_.connect(this);
  }
  ~KernelCache() override { notices_.connect(nullptr); }

  void attributes_changed(InodeId id) override;
  void bytes_changed(InodeId id, uint64_t offset, uint64_t length) override;
  void file_grew(InodeId id, uint64_t size, uint8_t last_byte) override;
  void entry_removed(const fs::Place& place) override;

 private:
  void send(const std::function<void()>& notice);

  fs::CacheNotices& notices_;
  fuse_session* const session_;
  Mutex mutex_;
  std::vector<std::unique_ptr<ThreadPool>> idle_ GUARDED_BY(mutex_);  // Of one thread each.
};

}  // namespace ckptfs::fuse
