#pragma once

#include "ckptfs/base/disk_space.h"
#include "ckptfs/base/health.h"
#include "ckptfs/kv/engine.h"

namespace ckptfs::kv {

enum class IfMissing { fail, create };

// An engine in a local RocksDB database. Transactions run one at a time, and each is durable when
// it returns. A full disk makes them wait; any other failure to write is reported to `health`.
Result<std::unique_ptr<Engine>> open_rocks_engine(const std::string& directory,
                                                  IfMissing if_missing, DiskSpace& space,
                                                  Health& health);

}  // namespace ckptfs::kv
