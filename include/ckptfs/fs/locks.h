#pragma once

#include <functional>

#include "ckptfs/base/result.h"
#include "ckptfs/fs/types.h"

namespace ckptfs::fs {

struct FileLock {
  enum class Mode : uint8_t { none, shared, exclusive };

  Mode mode = Mode::none;
  bool is_flock = false;  // flock() and fcntl() locks never conflict with each other.
  uint64_t first = 0;
  uint64_t last = INT64_MAX;
  uint64_t owner = 0;   // The kernel's lock owner; unique within one mount.
  uint64_t handle = 0;  // The handle that the lock was taken through.
  pid_t process = 0;    // Zero on another mount.
};

// File locks that hold across mounts. Locking refreshes the open file, and releasing an exclusive
// lock commits it. Thread-safe.
class Locks {
 public:
  static constexpr size_t kMaxPerFile = 4096;

  virtual ~Locks() = default;

  // Returns a lock that conflicts with `wanted`, if any.
  virtual Result<std::optional<FileLock>> test(InodeId id, const FileLock& wanted) = 0;

  // Errc::busy if another lock conflicts and `waits` returns false. Errc::no_space if there are too
  // many locks or waiters.
  virtual Status set(InodeId id, const FileLock& wanted, const std::function<bool()>& waits) = 0;

  // A process has closed one of its descriptors.
  virtual Status release_owner(InodeId id, uint64_t owner, uint64_t handle) = 0;
  virtual void release_handle(InodeId id, uint64_t handle) = 0;
};

}  // namespace ckptfs::fs
