#pragma once

#include <string>

#include "ckptfs/base/result.h"

namespace ckptfs::kv {

// A power cut can keep a file's new size without all of its new sectors, which then read as zeros.
// RocksDB tolerates a short log, but takes the zeros for damage. This truncates such a torn write
// off the newest log of a closed database, and returns whether there was one.
//
// Each write is synced before the next begins, so a log that shows a later write is left alone. So
// is a log of more than 256 MiB.
Result<bool> cut_torn_write(const std::string& directory);

}  // namespace ckptfs::kv
