#pragma once

#include <fuse_lowlevel.h>

#include "ckptfs/fs/cache_notices.h"

namespace ckptfs::fuse {

// Connected for as long as it exists. A notice about what the kernel does not hold just fails.
class KernelCache final : public fs::Cache {
 public:
  KernelCache(fs::CacheNotices& notices, fuse_session* session)
      : notices_(notices), session_(session) {
    notices_.connect(this);
  }
  ~KernelCache() override { notices_.connect(nullptr); }

  void attributes_changed(InodeId id) override {
    fuse_lowlevel_notify_inval_inode(session_, id.value, /*off=*/-1, 0);
  }

 private:
  fs::CacheNotices& notices_;
  fuse_session* const session_;
};

}  // namespace ckptfs::fuse
