#pragma once

#include "ckptfs/fs/live_filesystem.h"

namespace ckptfs::fs {

// What the parts of a live filesystem share. All of it outlives them.
struct Services {
  kv::Engine& engine;
  store::Store& store;
  CacheNotices& notices;
  const Options& options;
  Observer* const& observer;
  std::atomic<uint64_t>& interrupted_saves;
  kv::Peers* peers = nullptr;
};

}  // namespace ckptfs::fs
