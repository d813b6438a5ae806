#include "backups.h"

#include <rocksdb/db.h>
#include <rocksdb/utilities/backup_engine.h>

#include <algorithm>

#include "ckptfs/base/log.h"
#include "ckptfs/base/thread_pool.h"
#include "status.h"

namespace ckptfs::kv {
namespace {

constexpr uint32_t kBackupsKept = 2;
// Free space needed beyond the tables' size: for the log, and to leave room for commits.
constexpr uint64_t kMinRoom = 96 * kMiB;

}  // namespace

RocksBackups::RocksBackups(rocksdb::DB& database, const BackupPlan& plan, DiskSpace& space,
                           Health& health)
    : database_(database),
      directory_(plan.directory),
      space_(space),
      health_(health),
      task_("backup", plan.delay, [this](Progress&) { return back_up_changes(); }) {
  task_.start();
}

RocksBackups::~RocksBackups() {
  task_.stop();
  if (const Status made = back_up_changes(); !made) log::warning("{}", made.error().message);
}

void RocksBackups::note_change() {
  if (!changed_.exchange(true)) task_.wake();
}

Status RocksBackups::back_up_changes() {
  if (!changed_.exchange(false) || !health_.check()) return {};
  const Status made = back_up();
  if (made) return {};
  changed_ = true;
  return fail(made.error().code, "no backup of the metadata was made: {}", made.error().message);
}

Status RocksBackups::back_up() {
  uint64_t table_bytes = 0;
  database_.GetIntProperty(rocksdb::DB::Properties::kLiveSstFilesSize, &table_bytes);
  if (TRY(space_.capacity()).available_bytes < table_bytes + kMinRoom) {
    return fail(Errc::no_space, "the store's disk is nearly full");
  }
  rocksdb::BackupEngine* opened = nullptr;
  TRY(status_of(rocksdb::BackupEngine::Open(rocksdb::BackupEngineOptions(directory_),
                                            rocksdb::Env::Default(), &opened)));
  const std::unique_ptr<rocksdb::BackupEngine> backups(opened);
  // Flushed first, since tables are checked as they are copied and the log is not.
  TRY(status_of(backups->CreateNewBackup(&database_, /*flush_before_backup=*/true)));
  return status_of(backups->PurgeOldBackups(kBackupsKept));
}

Result<Timestamp> restore_rocks_backup(const std::string& backups, const std::string& directory) {
  rocksdb::BackupEngineReadOnly* opened = nullptr;
  Status outcome = status_of(rocksdb::BackupEngineReadOnly::Open(
      rocksdb::BackupEngineOptions(backups), rocksdb::Env::Default(), &opened));
  const std::unique_ptr<rocksdb::BackupEngineReadOnly> engine(opened);
  std::vector<rocksdb::BackupInfo> kept;
  if (outcome) engine->GetBackupInfo(&kept);
  std::ranges::reverse(kept);
  for (const rocksdb::BackupInfo& backup : kept) {
    outcome = status_of(engine->RestoreDBFromBackup(backup.backup_id, directory, directory));
    if (outcome) return Timestamp{backup.timestamp};
    if (!outcome.is(Errc::corrupt)) TRY(outcome);
  }
  return fail(Errc::corrupt, "{} holds no sound backup{}", backups,
              outcome ? "" : ": " + outcome.error().message);
}

}  // namespace ckptfs::kv
