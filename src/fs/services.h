#pragma once

#include "ckptfs/fs/live_filesystem.h"

namespace ckptfs::fs {

// What the parts of a live filesystem share. Every member outlives them.
struct Services : Backing {
  CacheNotices& notices;
  const Options& options;
  std::atomic<uint64_t>& interrupted_saves;
};

}  // namespace ckptfs::fs
