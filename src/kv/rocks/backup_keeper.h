#pragma once

#include "ckptfs/base/background_task.h"
#include "ckptfs/kv/rocks_engine.h"
#include "kv/backup/backup.h"

namespace ckptfs::kv {

// Keeps a backup sound and short. It reads the backup soon after opening and then daily, and writes
// a new base if it is damaged, if the log has outgrown the base, or if the log is a day old.
// Thread-safe.
class BackupKeeper {
 public:
  struct Snapshot {
    Position position;
    std::unique_ptr<Reader> records;
  };
  struct Source {
    std::function<Position()> position;          // Commit 0 if there is nothing to keep.
    std::function<Result<Snapshot>()> snapshot;  // Ends the log's file, and syncs the database.
  };

  BackupKeeper(const RocksFolders& folders, Backup& backup, Source source, const Health& health);

  Status start(bool lacks_base);
  void close();  // Writes a base that is due.

  void note_logged(uint64_t bytes);
  // If the backup is sound, the database is then marked, for the next opening to restore.
  void note_damage(const Error& error);

  Status renew();
  Status verify();
  LocalEngine::State state() const;

 private:
  Status step(const Cancellation& cancellation);
  Result<bool> is_sound(const Cancellation& cancellation) REQUIRES(work_mutex_);
  Status write_base_if_due(const Cancellation& cancellation) REQUIRES(work_mutex_);
  Status write_base(const Cancellation& cancellation) REQUIRES(work_mutex_);

  const RocksFolders folders_;
  Backup& backup_;
  const Source source_;
  const Health& health_;

  std::atomic<bool> is_due_ = false;
  std::atomic<bool> is_unsound_ = false;
  std::atomic<uint64_t> log_bytes_ = 0;
  std::atomic<uint64_t> log_limit_ = UINT64_MAX;

  Mutex work_mutex_;  // One reading or base at a time.
  Deadline next_reading_ GUARDED_BY(work_mutex_);
  mutable Mutex mutex_;
  LocalEngine::State state_ GUARDED_BY(mutex_);
  BackgroundTask task_;
};

}  // namespace ckptfs::kv
