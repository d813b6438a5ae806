#pragma once

#include <string>
#include <vector>

#include "ckptfs/base/descriptor.h"
#include "ckptfs/base/result.h"

// Unprivileged mounting, through the host's set-user-id helper. libfuse could do this itself, but
// knows only FUSE 3's helper, and hides its error messages.
namespace ckptfs::fuse {

struct HelperMount {
  Descriptor device;
  Descriptor channel;  // With auto_unmount, the helper unmounts once this is closed.
};

// fusermount3 or, on a host with only FUSE 2, fusermount.
Result<std::string> find_fusermount();

// `options` are in libfuse's syntax, and must not be empty.
Result<HelperMount> mount_by_helper(const std::string& mountpoint,
                                    const std::vector<std::string>& options);

Status unmount_by_helper(const std::string& mountpoint, bool lazy);

}  // namespace ckptfs::fuse
