#pragma once

#include "ckptfs/base/background_task.h"
#include "ckptfs/base/disk_space.h"
#include "ckptfs/base/thread_pool.h"

namespace ckptfs::store {

// Keeps disk space preallocated for the bytes that write() has accepted, so that no other program
// can take it. Runs on its own thread, since a writer must not wait for the disk. Thread-safe.
class SpaceKeeper {
 public:
  SpaceKeeper(DiskSpace& space, std::function<uint64_t()> promised_bytes)
      : space_(space),
        task_("reserve", std::chrono::milliseconds(25),
              [this, bytes = std::move(promised_bytes)](Progress&) {
                if (space_.set_aside(bytes()) > 0) task_.wake();
                return Status();
              }) {
    task_.start();
  }
  ~SpaceKeeper() {
    task_.stop();
    space_.set_aside(0);
  }

  void note_promise() { task_.wake(); }

 private:
  DiskSpace& space_;
  BackgroundTask task_;
};

}  // namespace ckptfs::store
