#pragma once

#include <thread>

#include "ckptfs/base/background_task.h"
#include "ckptfs/kv/rocks_engine.h"

namespace rocksdb {
class DB;
}

namespace ckptfs::kv {

// Keeps backups of a database, sharing no file with it. Failures are only logged. Thread-safe.
class RocksBackups {
 public:
  RocksBackups(rocksdb::DB& database, const BackupPlan& plan, DiskSpace& space, Health& health);
  ~RocksBackups();  // Makes a last backup if anything has changed.

  void note_change();

 private:
  Status back_up_changes();
  Status back_up();

  rocksdb::DB& database_;
  const std::string directory_;
  DiskSpace& space_;
  Health& health_;
  std::atomic<bool> changed_ = false;
  BackgroundTask task_;
};

}  // namespace ckptfs::kv
