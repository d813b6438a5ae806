#include <rocksdb/utilities/backup_engine.h>

#include <algorithm>

#include "catch_up.h"
#include "ckptfs/kv/rocks_engine.h"
#include "kv/backup/last_commit.h"
#include "move_aside.h"
#include "status.h"

namespace ckptfs::kv {
namespace {

using Loss = Rebuilt::Loss;
using Mode = RocksDatabase::Mode;
using Sync = RocksDatabase::Sync;

Status make_empty(Disk& disk, const std::string& directory) {
  if (const Status made = disk.make_directory(directory); !made.is(Errc::exists)) return made;
  for (const std::string& name : TRY(disk.list(directory)))
    TRY(disk.remove(fmt::format("{}/{}", directory, name)));
  return {};
}

Status copy_file(Disk& disk, const std::string& from, const std::string& to) {
  const auto source = TRY(disk.open(from, {}));
  const auto target = TRY(disk.open(to, {.create = true}));
  std::vector<uint8_t> piece(kMiB);
  for (uint64_t at = 0; const size_t count = TRY(source->read_at(at, piece)); at += count)
    TRY(target->write_at(at, Bytes(piece).first(count)));
  return target->sync();
}

// Each way to a new database fills `target`, in place of what the last one put there.
class Rebuilder {
 public:
  explicit Rebuilder(const RocksFolders& folders)
      : folders_(folders), backup_(folders.disk, folders.backup) {}

  Result<Rebuilt> run() {
    if (last_commit_ > 0) {
      const Result<LogEnd> restored = from_the_backup();
      if (restored && is_whole(*restored)) return Rebuilt{target_, Loss::none, restored->last_time};
    }
    // Even a database that cannot be used may tell how far the backup has to reach.
    const Result<LogEnd> salvaged = from_the_database();
    if (salvaged.is(Errc::no_space)) return Failure(salvaged.error());
    if (!TRY(backup_.exists())) {
      return salvaged ? Rebuilt{target_, Loss::some} : from_a_backup_of_version_1();
    }
    const Result<LogEnd> restored = from_the_backup();
    if (restored && is_whole(*restored)) return Rebuilt{target_, Loss::none, restored->last_time};
    if (restored.is(Errc::no_space)) return Failure(restored.error());
    if (!restored && !salvaged) {
      // A store that was upgraded on a full disk may have no base yet.
      Result<Rebuilt> older = from_a_backup_of_version_1();
      if (older) return Rebuilt{target_, Loss::some, older->moment};
    }
    if (!salvaged || (restored && restored->reached.commit >= salvaged->reached.commit))
      return Rebuilt{target_, Loss::some, TRY(restored).last_time};
    return Rebuilt{target_, Loss::some, TRY(from_the_database()).last_time};
  }

 private:
  bool is_whole(const LogEnd& end) const {
    return !end.has_gap && end.reached.commit >= std::max(newest_commit_, last_commit_);
  }

  Result<std::unique_ptr<RocksDatabase>> open_target(Mode mode) const {
    return RocksDatabase::open(folders_.disk, target_, mode, folders_.memory);
  }

  // A copy, without what follows damage in RocksDB's own log.
  Result<LogEnd> from_the_database() {
    TRY(make_empty(folders_.disk, target_));
    for (const std::string& name : TRY(folders_.disk.list(folders_.database))) {
      if ("/" + name != kDamageMarker)
        TRY(copy_file(folders_.disk, folders_.database + "/" + name, target_ + "/" + name));
    }
    const auto database = TRY(open_target(Mode::lenient));
    const std::vector<Position> positions = TRY(database->positions());
    if (!positions.empty()) newest_commit_ = positions.back().commit;
    TRY(database->verify());
    LogEnd end;
    if (!positions.empty()) end = TRY(catch_up(*database, positions.front(), backup_));
    if (end.reached.commit < newest_commit_)
      return fail(Errc::corrupt, "metadata database: it lacks commits between others");
    TRY(database->forget_positions());
    return end;
  }

  Result<LogEnd> from_the_backup() const {
    TRY(make_empty(folders_.disk, target_));
    const auto database = TRY(open_target(Mode::create));
    const LogEnd end = TRY(backup_.restore(
        [&](const Frame& frame) { return database->write(frame.writes, std::nullopt, Sync::no); }));
    if (is_whole(end)) TRY(database->write({}, {{std::nullopt, end.reached}}, Sync::no));
    TRY(database->flush());
    return end;
  }

  Result<Rebuilt> from_a_backup_of_version_1() const {
    TRY(make_empty(folders_.disk, target_));
    rocksdb::BackupEngineReadOnly* opened = nullptr;
    Status outcome = status_of(rocksdb::BackupEngineReadOnly::Open(
        rocksdb::BackupEngineOptions(folders_.backup), rocksdb::Env::Default(), &opened));
    const std::unique_ptr<rocksdb::BackupEngineReadOnly> engine(opened);
    std::vector<rocksdb::BackupInfo> kept;
    if (outcome) engine->GetBackupInfo(&kept);
    std::ranges::reverse(kept);
    for (const rocksdb::BackupInfo& backup : kept) {
      outcome = status_of(engine->RestoreDBFromBackup(backup.backup_id, target_, target_));
      if (outcome) return Rebuilt{target_, Loss::unknown, Timestamp{backup.timestamp}};
      if (!outcome.is(Errc::corrupt)) TRY(outcome);
    }
    return fail(Errc::corrupt, "{} holds no sound backup", folders_.backup);
  }

  const RocksFolders& folders_;
  const Backup backup_;
  const std::string target_ = folders_.database + ".new";
  const uint64_t last_commit_ = LastCommit(folders_.disk, folders_.database).read();
  uint64_t newest_commit_ = 0;  // That the damaged database names.
};

}  // namespace

Result<Rebuilt> rebuild_database(const RocksFolders& folders) {
  Rebuilt rebuilt;
  TRY(folders.space.with_reserve([&]() -> Status {
    rebuilt = TRY(Rebuilder(folders).run());
    return {};
  }));
  return rebuilt;
}

Result<std::string> replace_database(const RocksFolders& folders, const Rebuilt& rebuilt) {
  Disk& disk = folders.disk;
  std::string aside = TRY(move_aside(disk, folders.database));
  TRY(disk.rename(rebuilt.directory, folders.database));
  TRY(disk.sync_directory(folders.database + "/.."));
  if (rebuilt.loss == Loss::none) return aside;
  // After a loss the database has no position, and does not open until these are gone too.
  if (TRY(Backup(disk, folders.backup).exists())) TRY(move_aside(disk, folders.backup));
  TRY(LastCommit(disk, folders.database).remove());
  TRY(disk.sync_directory(folders.database + "/.."));
  return aside;
}

}  // namespace ckptfs::kv
