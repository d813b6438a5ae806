#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "ckptfs/base/disk.h"
#include "ckptfs/base/mutex.h"

namespace ckptfs {

// The free space of the store's disk, and a preallocated file that is given up when the disk
// fills, so that commits and deletes still go through. Thread-safe.
class DiskSpace {
 public:
  static constexpr uint64_t kReserveSize = 32 * kMiB;

  DiskSpace(Disk& disk, std::string directory);

  Result<Capacity> capacity() const;

  // Makes the reserve if it is missing and the disk has room for it twice over.
  void refill_reserve();
  bool has_reserve() const;

  // Runs `operation`, and once more without the reserve if it found the disk full.
  Status with_reserve(const std::function<Status()>& operation);

  // The same, but goes on trying for as long as the disk stays full.
  Status until_room(const std::function<Status()>& operation);

  bool waiting_for_room() const { return waiters_ > 0; }

 private:
  Disk& disk_;
  const std::string directory_;
  const std::string reserve_path_;
  Mutex reserve_mutex_;
  std::atomic<int> waiters_ = 0;
};

}  // namespace ckptfs
