#include "backup_keeper.h"
#include "catch_up.h"
#include "ckptfs/base/log.h"
#include "ckptfs/base/random.h"
#include "ckptfs/kv/rocks_engine.h"
#include "kv/backup/last_commit.h"
#include "move_aside.h"

namespace ckptfs::kv {
namespace {

using Mode = RocksDatabase::Mode;
using Sync = RocksDatabase::Sync;

constexpr const char* kFoundDamaged = "metadata database: reads have found damage";

// A commit is synced in the backup's log, and only then written to the database, with no sync.
// Without a backup, the database syncs it.
class RocksEngine final : public LocalEngine {
 public:
  RocksEngine(const RocksFolders& folders, Health& health)
      : folders_(folders),
        health_(health),
        backup_(folders.disk, folders.backup),
        last_commit_(folders.disk, folders.database) {}

  ~RocksEngine() override {
    keeper_.close();
    // Only to shorten the next opening: everything is durable already.
    if (database_ && health_.check()) (void)database_->flush();
  }

  Status open(Opening opening) {
    const bool is_copy = folders_.backup.empty();
    const bool has_backup = !is_copy && TRY(backup_.exists());
    const Mode mode = opening == Opening::create ? Mode::create
                      : has_backup               ? Mode::lenient
                                                 : Mode::strict;
    database_ = TRY(RocksDatabase::open(folders_.disk, folders_.database, mode, folders_.memory));
    const std::vector<Position> positions = TRY(database_->positions());
    if (opening == Opening::create) TRY(last_commit_.remove());
    const uint64_t last = last_commit_.read();
    if (is_copy || (positions.empty() && !has_backup && last == 0)) return {};
    if (positions.empty())
      return fail(Errc::corrupt, "metadata database: it is older than the store");

    const LogEnd end = TRY(catch_up(*database_, positions.front(), backup_));
    if (end.has_gap || end.reached.commit < std::max(positions.back().commit, last)) {
      return fail(Errc::corrupt,
                  "metadata database: it lacks commits after number {}, and the log of its backup "
                  "does not lead on from there",
                  end.reached.commit);
    }
    if (const uint64_t count = end.reached.commit - positions.front().commit; count > 0)
      log::info("the database lacked {} commits, which its backup's log had", count);
    const bool lacks_base = end.is_behind && end.reached.commit > 0;
    if (lacks_base) log::warning("the metadata's backup lacks commits, and is to be made anew");
    Lock lock(mutex_);
    position_ = end.reached;
    return keeper_.start(lacks_base);
  }

  Result<std::optional<std::string>> get(std::string_view key) override {
    return watch(database_->get(key));
  }

  Result<std::vector<Row>> scan(const Range& range, size_t limit) override {
    return watch(database_->scan(range, limit));
  }

  Status transact(const Body& body) override {
    while (true) {
      Changes changes;
      {
        Lock lock(mutex_);
        BufferedTransaction transaction(*this);
        TRY(body(transaction));
        changes = transaction.take();
        if (changes.ready()) return commit(changes.writes);
      }
      // Wait outside the lock: a token may need a transaction of its own to become ready.
      changes.hurry();
      TRY(changes.wait());
    }
  }

  Status sync() override { return health_.check(); }

  Status start_backup() override {
    Position first{0, random_number()};
    {
      Lock lock(mutex_);
      if (position_) return {};
      if (!TRY(scan(all_keys(), 1)).empty()) first.commit = 1;
      TRY(write({}, {{std::nullopt, first}}, Sync::yes));
      position_ = first;
    }
    return keeper_.start(/*lacks_base=*/first.commit > 0);
  }

  Status renew_backup() override { return keeper_.renew(); }

  Status verify() override {
    if (folders_.disk.open(folders_.database + kDamageMarker, {}))
      return fail(Errc::corrupt, "{}", kFoundDamaged);
    TRY(watch(database_->verify()));
    return keeper_.verify();
  }

  State state() const override { return keeper_.state(); }

 private:
  template <class T>
  Result<T> watch(Result<T> outcome) {
    if (outcome.is(Errc::corrupt)) keeper_.note_damage(outcome.error());
    return outcome;
  }

  Status commit(const Writes& writes) REQUIRES(mutex_) {
    if (writes.empty()) return {};
    TRY(health_.check());
    // With two of its logs alive and unsynced, RocksDB could lose writes from between others.
    if (!position_) return write(writes, std::nullopt, Sync::yes);

    RocksDatabase::Step step{position_};
    const uint64_t before = backup_.appended_bytes();
    TRY(until_room([&]() -> Status {
      step.to = TRY(backup_.append(*step.from, writes));
      return {};
    }));
    TRY(write(writes, step, Sync::no));
    position_ = step.to;
    last_commit_.write(step.to.commit);
    keeper_.note_logged(backup_.appended_bytes() - before);
    return {};
  }

  Status write(const Writes& writes, std::optional<RocksDatabase::Step> step, Sync sync) {
    bool retrying = false;
    return watch(until_room([&] {
      if (std::exchange(retrying, true)) database_->resume();
      return database_->write(writes, step, sync);
    }));
  }

  Status until_room(const std::function<Status()>& operation) {
    Status outcome = folders_.space.until_room(operation);
    if (!outcome) health_.report(outcome.error());
    return outcome;
  }

  Position position() {
    Lock lock(mutex_);
    return position_.value_or(Position());
  }

  Result<BackupKeeper::Snapshot> snapshot() {
    Lock lock(mutex_);
    TRY(health_.check());
    const Position at = position_.value_or(Position());
    TRY(write({}, {{at, at}}, Sync::yes));  // The log that could bring it this far is about to go.
    backup_.end_file();
    return BackupKeeper::Snapshot{at, database_->snapshot()};
  }

  const RocksFolders folders_;
  Health& health_;
  Backup backup_;
  LastCommit last_commit_;
  std::unique_ptr<RocksDatabase> database_;
  Mutex mutex_;
  std::optional<Position> position_ GUARDED_BY(mutex_);  // None while there is no backup.

  BackupKeeper keeper_{
      folders_, backup_, {[this] { return position(); }, [this] { return snapshot(); }}, health_};
};

Result<std::unique_ptr<LocalEngine>> open_as_it_is(const RocksFolders& folders, Opening opening,
                                                   Health& health) {
  std::unique_ptr<RocksEngine> engine;
  TRY(folders.space.with_reserve([&] {
    engine.reset();
    engine = std::make_unique<RocksEngine>(folders, health);
    return engine->open(opening);
  }));
  return engine;
}

// Returns whether it did.
Result<bool> restore_without_loss(const RocksFolders& folders, const std::string& cause) {
  if (!TRY(Backup(folders.disk, folders.backup).exists())) return false;
  const Result<Rebuilt> rebuilt = rebuild_database(folders);
  if (rebuilt.is(Errc::corrupt) || TRY(rebuilt).loss != Rebuilt::Loss::none) return false;
  const std::string aside = TRY(replace_database(folders, *rebuilt));
  log::warning("{}; it has been rebuilt from its backup, with nothing lost{}", cause,
               aside.empty() ? "" : ", and the old one is now " + aside);
  return true;
}

}  // namespace

Result<std::unique_ptr<LocalEngine>> open_rocks_engine(const RocksFolders& folders, Opening opening,
                                                       Health& health) {
  // A file, or a link to a disk that is gone.
  if (const auto names = folders.disk.list(folders.backup);
      names.is(Errc::not_found) || names.is(Errc::not_directory))
    TRY(move_aside(folders.disk, folders.backup));
  const bool may_restore = opening == Opening::or_restore;
  if (may_restore && folders.disk.open(folders.database + kDamageMarker, {})) {
    // Most of it can still be read, so a failure must not keep the store from opening.
    if (const Result<bool> restored = restore_without_loss(folders, kFoundDamaged); !restored)
      log::error("cannot restore the database: {}", restored.error().message);
  }
  auto engine = open_as_it_is(folders, opening, health);
  if (!may_restore || !engine.is(Errc::corrupt) ||
      !TRY(restore_without_loss(folders, engine.error().message))) {
    return engine;
  }
  return open_as_it_is(folders, opening, health);
}

}  // namespace ckptfs::kv
