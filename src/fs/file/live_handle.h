#pragma once

#include "ckptfs/fs/live_filesystem.h"
#include "open_files.h"

namespace ckptfs::fs {

// `writer` identifies the calling process, and is zero for a read-only handle.
Result<std::unique_ptr<Handle>> open_handle(const Services& services, OpenFiles& files,
                                            const Caller& caller, WriterId writer, InodeId id,
                                            OpenFlags flags);
Result<std::unique_ptr<Handle>> reopen_handle(const Services& services, OpenFiles& files,
                                              uint64_t number, InodeId id, bool writable);

}  // namespace ckptfs::fs
