#pragma once

#include <memory>

#include "ckptfs/cluster/shared_engine.h"
#include "ckptfs/fs/live_filesystem.h"
#include "ckptfs/fs/locks.h"

namespace ckptfs::cluster {

// Keeps a filesystem's open files in step with other mounts. The engine must outlive it.
std::unique_ptr<fs::Sharing> shared_files(SharedEngine& engine);

// Provides cross-mount locks, and frees what no single mount can free alone, such as removed files
// and dead mounts' records. Thread-safe.
class SharedTree {
 public:
  // With `chores`, garbage is also freed in the background.
  // Each that waits for a lock takes one of the threads that serve requests.
  static Result<std::unique_ptr<SharedTree>> over(SharedEngine& engine, fs::LiveFilesystem& files,
                                                  bool chores, int max_lock_waiters);
  virtual ~SharedTree() = default;

  virtual fs::Locks& locks() = 0;
  // Frees dead mounts' leftovers, and every removed file that no mount has open, now.
  virtual Status free_garbage(const Cancellation& cancellation) = 0;
};

}  // namespace ckptfs::cluster
