#pragma once

#include <memory>

#include "ckptfs/base/disk.h"

namespace rocksdb {
class Env;
}

namespace ckptfs::kv {

// RocksDB's files on `disk`, so that its limits and the tests' faults apply to them too. A quota
// then counts as a full disk; RocksDB's own files take it for a failing one, and never resume.
std::unique_ptr<rocksdb::Env> environment_on(Disk& disk);

}  // namespace ckptfs::kv
