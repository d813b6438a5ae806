#pragma once

#include "ckptfs/fs/sharing.h"
#include "writer_watch.h"

namespace ckptfs::remote {

// Lets open files take up the writer's changes, and tells which files it is still writing.
std::unique_ptr<fs::Sharing> followed_files(const WriterWatch& writer);

}  // namespace ckptfs::remote
