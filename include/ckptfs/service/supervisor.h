#pragma once

#include <functional>

#include "ckptfs/fuse/kernel_mount.h"

namespace ckptfs::service {

struct Supervision {
  fuse::MountOptions mount;
  std::string settings;  // For each daemon: see run_daemon().
  std::function<void()> on_mounted;
};

// Holds a mount, and keeps a daemon serving it. Returns when the mount is gone and the store is
// closed, or when the daemon has been given up on. Call it before any thread is started.
Status supervise(const Supervision& supervision);

}  // namespace ckptfs::service
