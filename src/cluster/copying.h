#pragma once

#include "ckptfs/cluster/shared_store.h"
#include "ckptfs/remote/connection.h"

namespace ckptfs::cluster {

// Makes a shared store that nobody uses yet hold what the source does. It can be run again.
Status copy_store(const Source& source, kv::Engine& records, uint64_t maker,
                  remote::Connection& packs);

}  // namespace ckptfs::cluster
