#include "kernel_cache.h"

#include <sched.h>
#include <unistd.h>

#include "ckptfs/base/descriptor.h"

namespace ckptfs::fuse {
namespace {

constexpr size_t kMaxIdle = 4;

void keep_only(int device) {
  // Containers forbid unshare(), but allow close_range() to do the same. Old headers lack it.
  constexpr long kCloseRange = 436;
  constexpr unsigned kUnshare = 2;
  if (::unshare(CLONE_FILES) != 0 && ::syscall(kCloseRange, ~0U, ~0U, kUnshare) != 0) return;
  for (const int fd : open_descriptors()) {
    if (fd > STDERR_FILENO && fd != device) ::close(fd);
  }
}

}  // namespace

// A notice may wait for a request that sends one too, so none waits for another's thread.
void KernelCache::send(const std::function<void()>& notice) {
  std::unique_ptr<ThreadPool> sender;
  {
    Lock lock(mutex_);
    if (!idle_.empty()) {
      sender = std::move(idle_.back());
      idle_.pop_back();
    }
  }
  if (!sender) {
    sender = std::make_unique<ThreadPool>("ckptfs-notice", 1);
    sender->submit([this] { keep_only(fuse_session_fd(session_)); });
  }
  sender->submit(notice);
  sender->wait_until_at_most(0);
  Lock lock(mutex_);
  if (idle_.size() < kMaxIdle) idle_.push_back(std::move(sender));
}

// This one never waits.
void KernelCache::attributes_changed(InodeId id) {
  fuse_lowlevel_notify_inval_inode(session_, id.value, /*off=*/-1, 0);
}

void KernelCache::bytes_changed(InodeId id, uint64_t offset, uint64_t length) {
  send([&] {
    fuse_lowlevel_notify_inval_inode(session_, id.value, static_cast<off_t>(offset),
                                     static_cast<off_t>(length));
  });
}

// A page fault does not refetch the size, and storing a byte is the only way to raise it.
void KernelCache::file_grew(InodeId id, uint64_t size, uint8_t last_byte) {
  fuse_bufvec byte{.count = 1, .buf = {{.size = 1, .mem = &last_byte}}};
  send([&] {
    fuse_lowlevel_notify_store(session_, id.value, static_cast<off_t>(size - 1), &byte, {});
  });
}

void KernelCache::entry_removed(const fs::Place& place) {
  send([&] {
    fuse_lowlevel_notify_inval_entry(session_, place.directory.value, place.name.c_str(),
                                     place.name.size());
  });
}

}  // namespace ckptfs::fuse
