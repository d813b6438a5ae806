#pragma once

#include "ckptfs/cluster/shared_store.h"
#include "ckptfs/remote/connection.h"

namespace ckptfs::cluster {

// Copies the source into a shared store that is not in use yet. Safe to run again.
Status copy_store(const remote::Source& source, kv::Engine& records, uint64_t maker,
                  remote::Connection& packs);

}  // namespace ckptfs::cluster
