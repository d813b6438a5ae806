#pragma once

#include <atomic>
#include <unordered_map>

#include "ckptfs/base/handover.h"
#include "ckptfs/fs/filesystem.h"
#include "direct_writes.h"

namespace ckptfs::fuse {

// Tells one state of a file from another.
using Stamp = std::pair<ContentId, Timestamp>;

// What a file's handles share.
struct FileUse {
  size_t direct = 0;  // This and the next are guarded by the table's lock.
  size_t cached = 0;
  // Opening a direct handle drops the file's pages. A reader that comes later brings some back, and
  // they outlast its handle.
  std::atomic<bool> may_have_pages = false;
  DirectWrites direct_writes;
};

struct OpenHandle {
  uint64_t number = 0;  // Of the request that opened it.
  InodeId id;
  Stamp stamp;  // Of the file when it was opened.
  bool writable = false;
  bool direct = false;                 // Its reads and writes bypass the kernel's page cache.
  std::unique_ptr<fs::Handle> handle;  // Null if it did not survive a restart.
  std::shared_ptr<FileUse> use;
};

// The handles that the kernel holds. Thread-safe.
class OpenHandles {
 public:
  explicit OpenHandles(Handover& handover) : handover_(handover) {}

  // Takes over the last daemon's handles. Unless `all`, each only gives EIO, but for those that
  // read a file which is as it was when they opened it.
  Status reopen(fs::Filesystem& filesystem, bool all);
  // A handle stays direct only if no other is using the file's page cache.
  OpenHandle& add(OpenHandle handle);
  OpenHandle* find(uint64_t number);
  void remove(OpenHandle& handle);
  void clear();

  // For files that other mounts may change: records which state the cached pages are from. Done at
  // release, since before that the kernel may not have dropped the pages it was told to at open.
  void note_pages_of(const OpenHandle& released);
  bool are_pages_current(const OpenHandle& opened) const;

 private:
  static constexpr size_t kMaxStamps = 65536;

  OpenHandle& insert(OpenHandle handle) REQUIRES(mutex_);

  Handover& handover_;
  mutable Mutex mutex_;
  std::unordered_map<uint64_t, OpenHandle> handles_ GUARDED_BY(mutex_);
  std::unordered_map<InodeId, std::shared_ptr<FileUse>> uses_ GUARDED_BY(mutex_);
  std::unordered_map<InodeId, Stamp> stamps_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::fuse
