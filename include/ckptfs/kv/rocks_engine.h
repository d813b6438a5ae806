#pragma once

#include "ckptfs/base/clock.h"
#include "ckptfs/base/disk_space.h"
#include "ckptfs/base/health.h"
#include "ckptfs/kv/engine.h"

namespace ckptfs::kv {

constexpr uint64_t kRocksMemory = 48 * kMiB;  // For its cache and its write buffers.

enum class IfMissing { fail, create };

struct BackupPlan {
  std::string directory;  // Empty for no backups.
  // A backup is made this long after a change, and on closing.
  std::chrono::milliseconds delay{};
};

// An engine in a local RocksDB database. Transactions run one at a time, and each is durable when
// it returns. A full disk makes them wait; any other failure to write is reported to `health`.
// Errc::corrupt if the database is damaged or missing.
Result<std::unique_ptr<Engine>> open_rocks_engine(const std::string& directory,
                                                  IfMissing if_missing, DiskSpace& space,
                                                  Health& health, const BackupPlan& backups = {},
                                                  uint64_t memory = kRocksMemory);

// Restores the newest intact backup into `directory`, and returns when that backup was made.
Result<Timestamp> restore_rocks_backup(const std::string& backups, const std::string& directory);

}  // namespace ckptfs::kv
