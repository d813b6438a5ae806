#pragma once

#include "ckptfs/base/alarm.h"
#include "ckptfs/base/disk_space.h"
#include "ckptfs/base/thread_pool.h"

namespace ckptfs::store {

// Keeps disk space preallocated for the bytes that write() has accepted, where another program
// cannot take it. On a thread of its own, since a writer must not wait for the disk. Thread-safe.
class SpaceKeeper {
 public:
  SpaceKeeper(DiskSpace& space, std::function<uint64_t()> promised_bytes)
      : thread_(start_thread("ckptfs-reserve", [this, &space, bytes = std::move(promised_bytes)] {
          while (alarm_.wait()) {
            if (space.set_aside(bytes()) > 0) alarm_.arm();
          }
          space.set_aside(0);
        })) {}

  ~SpaceKeeper() {
    alarm_.stop();
    thread_.join();
  }

  void note_promise() { alarm_.arm(); }

 private:
  Alarm alarm_{std::chrono::milliseconds(25)};
  std::thread thread_;
};

}  // namespace ckptfs::store
