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
    Use& use = uses_[id];
    added.direct = wants_direct && use.cached == 0;
    ++(added.direct ? use.direct : use.cached);
    use.may_have_pages = use.may_have_pages || !added.direct;
    handles_.emplace(&added, std::move(entry));
    return added;
  }

  std::unique_ptr<OpenHandle> take(OpenHandle& handle) {
    Lock lock(mutex_);
    Use& use = uses_[handle.id];
    --(handle.direct ? use.direct : use.cached);
    if (use.direct + use.cached == 0) uses_.erase(handle.id);
    return std::move(handles_.extract(&handle).mapped());
  }

  // Opening a direct handle drops the file's pages. A reader that comes later brings some back, and
  // they outlast its handle.
  bool may_have_pages(InodeId id) const {
    Lock lock(mutex_);
    return uses_.at(id).may_have_pages;
  }

 private:
  struct Use {
    size_t direct = 0;
    size_t cached = 0;
    bool may_have_pages = false;
  };

  mutable Mutex mutex_;
  std::unordered_map<OpenHandle*, std::unique_ptr<OpenHandle>> handles_ GUARDED_BY(mutex_);
  std::unordered_map<InodeId, Use> uses_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::fuse
