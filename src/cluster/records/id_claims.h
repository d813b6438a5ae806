#pragma once

#include "ckptfs/kv/engine.h"
#include "ckptfs/remote/connection.h"

namespace ckptfs::cluster {

// An engine whose ids come in blocks, each of which is claimed by an object in the bucket. So no id
// is handed out twice, even if the database goes back to before it was reserved.
std::unique_ptr<kv::Engine> with_claimed_ids(kv::Engine& below, remote::Connection& connection);

}  // namespace ckptfs::cluster
