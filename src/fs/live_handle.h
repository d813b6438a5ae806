#pragma once

#include "ckptfs/fs/live_filesystem.h"
#include "open_files.h"

namespace ckptfs::fs {

struct HandleServices {
  kv::Engine& engine;
  store::Store& store;
  OpenFiles& files;
  const Options& options;
};

Result<std::unique_ptr<Handle>> open_handle(const HandleServices& services, const Caller& caller,
                                            InodeId id, OpenFlags flags);

}  // namespace ckptfs::fs
