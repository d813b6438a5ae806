#pragma once

#include <unordered_map>

#include "ckptfs/base/mutex.h"
#include "ckptfs/fs/filesystem.h"

namespace ckptfs::fuse {

// Tells one state of a file from another.
using Stamp = std::pair<ContentId, Timestamp>;

struct OpenHandle {
  InodeId id;
  std::unique_ptr<fs::Handle> handle;
  bool direct = false;  // Its reads and writes bypass the kernel's page cache.
  uint64_t number = 0;  // Never used again.
  Stamp stamp;          // Of the file when it was opened.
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
    added.number = ++opened_;
    added.stamp = {opened.attributes.content, opened.attributes.changed};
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

  // For files that other mounts may change: records which state the cached pages are from. Done at
  // release, since before that the kernel may not have dropped the pages it was told to at open.
  void note_pages_of(const OpenHandle& released) {
    Lock lock(mutex_);
    if (stamps_.size() >= kMaxStamps) stamps_.clear();
    stamps_[released.id] = released.stamp;
  }

  bool are_pages_current(const OpenHandle& opened) const {
    Lock lock(mutex_);
    const auto stamp = stamps_.find(opened.id);
    return stamp != stamps_.end() && stamp->second == opened.stamp;
  }

 private:
  static constexpr size_t kMaxStamps = 65536;

  struct Use {
    size_t direct = 0;
    size_t cached = 0;
    bool may_have_pages = false;
  };

  mutable Mutex mutex_;
  std::unordered_map<OpenHandle*, std::unique_ptr<OpenHandle>> handles_ GUARDED_BY(mutex_);
  std::unordered_map<InodeId, Use> uses_ GUARDED_BY(mutex_);
  std::unordered_map<InodeId, Stamp> stamps_ GUARDED_BY(mutex_);
  uint64_t opened_ GUARDED_BY(mutex_) = 0;
};

}  // namespace ckptfs::fuse
