#pragma once

#include "ckptfs/fs/live_filesystem.h"
#include "open_files.h"

namespace ckptfs::fs {

// `writer` is the caller's, and none for a handle that only reads.
Result<std::unique_ptr<Handle>> open_handle(const Services& services, OpenFiles& files,
                                            const Caller& caller, WriterId writer, InodeId id,
                                            OpenFlags flags);

}  // namespace ckptfs::fs
