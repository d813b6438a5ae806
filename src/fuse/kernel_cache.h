#pragma once

#include <fuse_lowlevel.h>

#include "ckptfs/fs/cache_notices.h"

namespace ckptfs::fuse {

// Sends invalidations to the kernel while it exists. Those for uncached items fail harmlessly.
class KernelCache final : public fs::Cache {
 public:
  KernelCache(fs::CacheNotices& notices, fuse_session* session)
      : notices_(notices), session_(session) {
    notices_.connect(this);
  }
  ~KernelCache() override { notices_.connect(nullptr); }

  void attributes_changed(InodeId id) override {
    fuse_lowlevel_notify_inval_inode(session_, id.value, /*off=*/-1, 0);
  }

  void bytes_changed(InodeId id, uint64_t offset, uint64_t length) override {
    fuse_lowlevel_notify_inval_inode(session_, id.value, static_cast<off_t>(offset),
                                     static_cast<off_t>(length));
  }

  // A page fault does not refetch the size, and storing a byte is the only way to raise it.
  void file_grew(InodeId id, uint64_t size, uint8_t last_byte) override {
    fuse_bufvec byte{.count = 1, .buf = {{.size = 1, .mem = &last_byte}}};
    fuse_lowlevel_notify_store(session_, id.value, static_cast<off_t>(size - 1), &byte, {});
  }

  void entry_removed(const fs::Place& place) override {
    fuse_lowlevel_notify_inval_entry(session_, place.directory.value, place.name.c_str(),
                                     place.name.size());
  }

 private:
  fs::CacheNotices& notices_;
  fuse_session* const session_;
};

}  // namespace ckptfs::fuse
