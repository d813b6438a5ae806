#pragma once

#include "ckptfs/fs/live_filesystem.h"
#include "invalidations.h"

namespace ckptfs::fs {

// What the parts of a live filesystem share. Every member outlives them.
struct Services : Backing {
  CacheNotices& notices;
  Invalidations& invalidations;
  const Options& options;
  std::atomic<uint64_t>& interrupted_saves;
  std::atomic<uint64_t>& redo_bytes;

  Handover& handover() const { return *options.handover; }
};

}  // namespace ckptfs::fs
