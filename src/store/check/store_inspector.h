#pragma once

#include "store/read/chunk_loader.h"

namespace ckptfs::store {

std::unique_ptr<Inspector> make_inspector(const Backing& backing, ChunkLoader& loader);

}  // namespace ckptfs::store
