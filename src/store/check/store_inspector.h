#pragma once

#include "store/read/chunk_loader.h"

namespace ckptfs::store {

// Each inspector pins the content that it is reading in `inspected`, so that a writer who lacks
// space can tell those brief holds from lasting ones.
std::unique_ptr<Inspector> make_inspector(const Backing& backing, ChunkLoader& loader,
                                          PinTable<ContentId>& inspected);

}  // namespace ckptfs::store
