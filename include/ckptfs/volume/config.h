#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "ckptfs/cluster/shared_store.h"
#include "ckptfs/fs/live_filesystem.h"
#include "ckptfs/history/history.h"
#include "ckptfs/kv/rocks_engine.h"
#include "ckptfs/volume/folder.h"

namespace ckptfs::volume {

// Less would leave too little beside the reserve and the room for metadata.
constexpr uint64_t kLeastMaxSize = 128 * kMiB;

class Volume;

struct Config {
  std::string path;
  Folder::Want want = Folder::Want::either;  // A fresh folder is made a store.
  std::string purpose;                       // Finishes "process 12 has it ...".
  bool mounted = false;
  // Runs once the folder is locked, before anything is logged.
  std::function<Status(const Folder&)> on_locked;

  // For a daemon under a supervisor. `on_resume` reopens what the last daemon had open, before
  // anything is collected. `on_failure` runs before a failed opening is undone.
  Handover* handover = &Handover::none();
  std::vector<int> inherited_locks;
  std::function<Status(Volume&)> on_resume;
  std::function<void(const Error&)> on_failure;

  uint64_t database_memory = kv::kRocksMemory;
  int max_lock_waiters = 64;
  store::Options store;
  fs::Options filesystem;
  // Without `history.background`, nothing is versioned, healed or cleaned up unless it is asked
  // for.
  history::Settings history;
  bool auto_heal = false;
  bool deltas = true;
  remote::Options bucket;
  cluster::Options sharing;

  // The user's settings. They override the values in `store` and `sharing`.
  std::optional<std::chrono::seconds> scrub_interval;
  std::optional<std::chrono::seconds> lease;
  std::optional<uint64_t> max_size;  // Of a local store's folder.
  std::optional<std::chrono::seconds> keep_freed;

  // Whether opening rebuilds a damaged database, if that loses nothing.
  bool restores_database = false;
  // Whether opening calls upgrade(). It always does for a new store, or one that uploads.
  bool upgrade = false;

  // For tests.
  Disk* disk = &system_disk();
  std::function<std::unique_ptr<kv::LocalEngine>(Health&)> open_engine;  // In place of RocksDB.
  bool tells_history = true;  // Whether these modules hear what programs do.
  bool tells_checkpoints = true;
};

}  // namespace ckptfs::volume
