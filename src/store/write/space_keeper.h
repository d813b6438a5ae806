#pragma once

#include "ckptfs/base/background_task.h"
#include "ckptfs/base/disk_space.h"

namespace ckptfs::store {

// Keeps disk space preallocated for the bytes that write() has accepted, so that neither another
// program nor a quota can take it. Runs ahead of the writers, on its own thread. Thread-safe.
class SpaceKeeper {
 public:
  SpaceKeeper(DiskSpace& space, std::function<uint64_t()> promised_bytes);
  ~SpaceKeeper();

  void note_promise();
  // If so, writers should wait.
  bool is_behind() const;

 private:
  void keep();

  DiskSpace& space_;
  const std::function<uint64_t()> promised_bytes_;
  std::atomic<bool> lacks_room_ = false;  // The disk's own free space is the limit then.
  BackgroundTask task_;
};

}  // namespace ckptfs::store
