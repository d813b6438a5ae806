#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "ckptfs/base/disk.h"
#include "ckptfs/base/mutex.h"

namespace ckptfs {

// The free space of the store's disk, and preallocated files that are given up when the disk
// fills, so that commits and deletes still go through. Thread-safe.
class DiskSpace {
 public:
  static constexpr uint64_t kReserveSize = 32 * kMiB;

  DiskSpace(Disk& disk, std::string directory);

  // What is set aside counts as available; the reserve does not.
  Result<Capacity> capacity() const;

  // Makes the reserve if it is missing and the disk has room for it twice over.
  void refill_reserve();
  bool has_reserve() const;

  // Preallocates at least `bytes` besides the reserve, and frees the rest. Returns false if the
  // disk has no ample room for that.
  bool set_aside(uint64_t bytes);
  uint64_t set_aside_bytes() const { return pieces_ * kReserveSize; }
  // Whether the filesystem has been found to lack fallocate(), so that setting aside means writing.
  bool must_write() const { return must_write_; }

  // Runs `operation`. While the disk is full, frees set-aside space, then the reserve, and retries.
  Status with_reserve(const std::function<Status()>& operation);

  // Like with_reserve(), but keeps retrying for as long as the disk stays full.
  Status until_room(const std::function<Status()>& operation);

  bool waiting_for_room() const { return waiters_ > 0; }

 private:
  bool preallocate(const std::string& path);
  std::string piece_path(uint64_t number) const;
  bool give_up_some(const Error& cause);

  Disk& disk_;
  const std::string directory_;
  const std::string reserve_path_;
  Mutex reserve_mutex_;
  bool found_old_pieces_ GUARDED_BY(reserve_mutex_) = false;
  std::atomic<uint64_t> pieces_ = 0;  // Set-aside files, each of kReserveSize.
  std::atomic<int> waiters_ = 0;
  std::atomic<bool> must_write_ = false;
};

}  // namespace ckptfs
