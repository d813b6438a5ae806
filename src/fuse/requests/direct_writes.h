#pragma once

#include <functional>
#include <map>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/mutex.h"
#include "ckptfs/base/result.h"

namespace ckptfs::fuse {

// A direct write leaves a mapping's page stale: always before Linux 6.6, and later if the two race.
// Writing that page back would undo the write. So a file's directly written bytes are left out of
// write-backs until the kernel has read their pages again. Thread-safe.
class DirectWrites {
 public:
  // Past this many ranges all are forgotten. A stale page lives for moments only.
  static constexpr size_t kMaxRanges = 4096;
  using Write = std::function<Status(uint64_t offset, Bytes bytes)>;

  Status write(uint64_t offset, Bytes bytes, const Write& write);
  Status write_back(uint64_t offset, Bytes bytes, const Write& write);
  // The kernel's pages get these bytes from a read, or from a write through them.
  void note_cached(uint64_t offset, uint64_t length);

 private:
  void erase(uint64_t from, uint64_t to) REQUIRES(mutex_);

  Mutex mutex_;
  std::map<uint64_t, uint64_t> ranges_ GUARDED_BY(mutex_);  // From each end to its start.
};

}  // namespace ckptfs::fuse
