#pragma once

#include <fuse_lowlevel.h>

#include <functional>

#include "ckptfs/fuse/kernel_mount.h"

namespace ckptfs::fuse {

using SessionPtr = std::unique_ptr<fuse_session, void (*)(fuse_session*)>;

// If `call` returns false, what libfuse said meanwhile becomes the error's cause.
Status call_libfuse(std::string_view what, const std::function<bool()>& call);
// The user's options, and those that every ckptfs mount has.
std::vector<std::string> all_options(const MountOptions& mount);
Result<SessionPtr> new_session(const MountOptions& mount, const fuse_lowlevel_ops& operations,
                               void* user_data);

}  // namespace ckptfs::fuse
