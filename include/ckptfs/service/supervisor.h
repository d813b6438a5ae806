#pragma once

#include <functional>

#include "ckptfs/fuse/kernel_mount.h"

namespace ckptfs::service {

struct Supervision {
  fuse::MountOptions mount;
  std::string settings;  // For each daemon: see run_daemon().
  std::function<void()> on_mounted;
  // This process's parent, if that will unmount. Signals then count only once it has died.
  pid_t owner = 0;
};

// Holds a mount, and keeps a daemon serving it. Returns when the mount is gone and the store is
// closed, or when the daemon has been given up on. Call it before any thread is started.
Status supervise(const Supervision& supervision);

// Makes a directory writable again, if a mount that did not end in order has left it read-only.
void release_mountpoint(const std::string& path);

// Whether this process can mount FUSE there, found by mounting for a moment.
Status try_mounting(const std::string& mountpoint);

}  // namespace ckptfs::service
