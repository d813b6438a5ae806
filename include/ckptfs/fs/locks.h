#pragma once

#include <functional>

#include "ckptfs/base/result.h"
#include "ckptfs/fs/types.h"

namespace ckptfs::fs {

struct FileLock {
  enum class Mode : uint8_t { none, shared, exclusive };

  Mode mode = Mode::none;
  bool is_flock = false;  // These and the locks of fcntl() do not see each other.
  uint64_t first = 0;
  uint64_t last = INT64_MAX;
  uint64_t owner = 0;   // As the kernel tells those of one mount apart.
  uint64_t handle = 0;  // That it was taken through.
  pid_t process = 0;    // Zero on another mount.
};

// Locks that hold across mounts. Taking one brings the open file up to date, and giving one up
// commits it. Thread-safe.
class Locks {
 public:
  static constexpr size_t kMaxPerFile = 4096;

  virtual ~Locks() = default;

  // One that is in the way.
  virtual Result<std::optional<FileLock>> test(InodeId id, const FileLock& wanted) = 0;

  // Errc::busy if one is in the way, and `waits` does not ask for another try. Errc::no_space if
  // there are too many locks or waiters.
  virtual Status set(InodeId id, const FileLock& wanted, const std::function<bool()>& waits) = 0;

  // A process has closed one of its descriptors.
  virtual Status release_owner(InodeId id, uint64_t owner, uint64_t handle) = 0;
  virtual void release_handle(InodeId id, uint64_t handle) = 0;
};

}  // namespace ckptfs::fs
