#pragma once

#include <unordered_map>

#include "ckptfs/base/mutex.h"
#include "ckptfs/fs/filesystem.h"

namespace ckptfs::fuse {

struct OpenHandle {
  InodeId id;
  std::unique_ptr<fs::Handle> handle;
  bool direct = false;  // Its reads and writes bypass the kernel's page cache.
};

// The handles that the kernel holds. Thread-safe.
class OpenHandles {
 public:
  // A handle is direct only if no other is using the file's page cache.
  OpenHandle& add(fs::Opened opened, bool wants_direct) {
    const InodeId id = opened.attributes.id;
    auto entry = std::make_unique<OpenHandle>(OpenHandle{id, std::move(opened.handle)});
    OpenHandle& added = *entry;
    Lock lock(mutex_);
    added.direct = wants_direct && !cached_handles_.contains(id);
    if (!added.direct) ++cached_handles_[id];
    handles_.emplace(&added, std::move(entry));
    return added;
  }

  std::unique_ptr<OpenHandle> take(OpenHandle& handle) {
    Lock lock(mutex_);
    if (!handle.direct && --cached_handles_[handle.id] == 0) cached_handles_.erase(handle.id);
    return std::move(handles_.extract(&handle).mapped());
  }

  bool has_cached_handle(InodeId id) const {
    Lock lock(mutex_);
    return cached_handles_.contains(id);
  }

 private:
  mutable Mutex mutex_;
  std::unordered_map<OpenHandle*, std::unique_ptr<OpenHandle>> handles_ GUARDED_BY(mutex_);
  std::unordered_map<InodeId, size_t> cached_handles_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::fuse
