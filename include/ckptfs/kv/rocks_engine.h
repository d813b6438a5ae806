#pragma once

#include "ckptfs/base/clock.h"
#include "ckptfs/base/disk_space.h"
#include "ckptfs/base/health.h"
#include "ckptfs/kv/engine.h"

namespace ckptfs::kv {

constexpr uint64_t kRocksMemory = 48 * kMiB;  // For its cache and its write buffers.

// Where a database and its backup are. The references must outlive whoever is given them.
struct RocksFolders {
  Disk& disk;
  DiskSpace& space;
  std::string database;
  std::string backup;  // Empty for a copy, whose changes go to no backup.
  uint64_t memory = kRocksMemory;
};

// An engine on this machine, with a backup that has every commit. The defaults have no backup.
class LocalEngine : public Engine {
 public:
  struct State {
    std::string overdue;           // Why the backup could not be renewed, if that is so.
    std::string damage;            // What reads have found in the database.
    bool can_be_restored = false;  // The damage goes at the next Opening::or_restore.
  };

  // Gives a database that has no backup one. Programs of format version 1 must be locked out.
  virtual Status start_backup() { return {}; }
  // Rewrites the backup, so that it takes no space for what has been removed.
  virtual Status renew_backup() { return {}; }
  // Reads the database and the backup whole, and renews a backup that is damaged.
  virtual Status verify() { return {}; }
  virtual State state() const { return {}; }
};

enum class Opening {
  create,
  existing,
  or_restore,  // A damaged database is rebuilt from the backup, if that loses nothing.
};

// An engine in a RocksDB database. Transactions run one at a time, and each is durable when it
// returns. A full disk makes them wait; any other failure to write is reported to `health`.
// Errc::corrupt if the database is damaged or missing.
Result<std::unique_ptr<LocalEngine>> open_rocks_engine(const RocksFolders& folders, Opening opening,
                                                       Health& health);

struct Rebuilt {
  enum class Loss {
    none,
    unknown,  // It comes from a backup of format version 1, which had no log.
    some,
  };
  std::string directory;
  Loss loss = Loss::none;
  std::optional<Timestamp> moment;  // Of the last commit that it has.
};

// Makes a new database beside a damaged one, as recent as that or the backup allows. Changes
// neither. Errc::corrupt if nothing can be made.
Result<Rebuilt> rebuild_database(const RocksFolders& folders);

// Puts the new database in place. Returns where the old one is now, if there was one.
Result<std::string> replace_database(const RocksFolders& folders, const Rebuilt& rebuilt);

}  // namespace ckptfs::kv
