#pragma once

#include "../connection.h"
#include "ckptfs/remote/shared_store.h"

namespace ckptfs::remote {

// Makes a shared store that nobody uses yet hold what the source does. It can be run again.
Status copy_store(const Source& source, kv::Engine& records, uint64_t maker, Connection& packs);

}  // namespace ckptfs::remote
