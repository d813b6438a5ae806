#pragma once

#include "ckptfs/fs/live_filesystem.h"
#include "open_files.h"

namespace ckptfs::fs {

Result<std::unique_ptr<Handle>> open_handle(const Services& services, OpenFiles& files,
                                            const Caller& caller, InodeId id, OpenFlags flags);

}  // namespace ckptfs::fs
