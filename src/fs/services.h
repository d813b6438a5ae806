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
  const std::atomic<SaveWatcher*>& watcher;  // Never null.
  std::atomic<uint64_t>& interrupted_saves;
  kv::Peers* peers = nullptr;

  SaveWatcher& saves() const { return *watcher; }
};

}  // namespace ckptfs::fs
