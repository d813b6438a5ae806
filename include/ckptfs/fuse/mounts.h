#pragma once

#include <optional>
#include <string>

#include "ckptfs/base/result.h"

// The system's table of mounts.
namespace ckptfs::fuse {

constexpr const char* kMountTable = "/proc/self/mounts";

struct Mount {
  std::string store;
  std::string mountpoint;
};

// Absolute and free of links, as far as it exists. Works on a mount whose daemon has died.
std::string resolve_path(const std::string& path);

// The ckptfs mount that holds this resolved path, unless another filesystem is mounted in between.
std::optional<Mount> mount_holding(const std::string& path,
                                   const std::string& table_path = kMountTable);

// The first mount of the store at this resolved path. Does not find mounts on /dev/fd/N.
std::optional<Mount> mount_of(const std::string& store);

// The error for a path that should be in a mount and is not, with what to name instead.
Failure not_in_a_mount(const std::string& path);

// Makes a mount at this path fail calls if they hang because its killed daemon cannot exit. Call it
// before anything that looks at the path.
void abort_if_stuck(const std::string& path);
bool daemon_has_died(const Mount& mount);

// A lazy unmount succeeds even while the mount is in use.
Status unmount(const Mount& mount, bool lazy);

}  // namespace ckptfs::fuse
