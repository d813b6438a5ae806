#include "backup_keeper.h"

#include <filesystem>

#include "catch_up.h"
#include "ckptfs/base/log.h"

namespace ckptfs::kv {
namespace {

constexpr uint64_t kLeastLogLimit = 4 * kMiB;
constexpr std::chrono::hours kDay{24};

}  // namespace

BackupKeeper::BackupKeeper(const RocksFolders& folders, Backup& backup, Source source,
                           const Health& health)
    : folders_(folders),
      backup_(backup),
      source_(std::move(source)),
      health_(health),
      task_("backup", std::chrono::seconds(1), [this](Progress& stop) { return step(stop); }) {}

void BackupKeeper::close() {
  if (!task_.stop()) return;
  Lock lock(work_mutex_);
  if (const Status made = write_base_if_due({}); !made) log::warning("{}", made.error().message);
}

Status BackupKeeper::start(bool lacks_base) {
  const Backup::Sizes sizes = TRY(backup_.sizes());
  log_limit_ = std::max(sizes.base, kLeastLogLimit);
  is_due_ = is_unsound_ = lacks_base;
  lacks_base ? task_.wake_in({}) : task_.wake();
  note_logged(sizes.log);
  task_.start();
  return {};
}

void BackupKeeper::note_logged(uint64_t bytes) {
  log_bytes_ += bytes;
  if (log_bytes_ > log_limit_ && !is_due_.exchange(true)) task_.wake();
}

void BackupKeeper::note_damage(const Error& error) {
  Lock lock(mutex_);
  if (!state_.damage.empty()) return;
  log::error("{}", state_.damage = error.message);
  task_.wake_in({});
}

LocalEngine::State BackupKeeper::state() const {
  Lock lock(mutex_);
  return state_;
}

Status BackupKeeper::step(const Cancellation& cancellation) {
  Lock working(work_mutex_);
  task_.wake_in(kDay);
  if (!state().damage.empty()) {
    if (!TRY(is_sound(cancellation))) return {};
    const auto marker = folders_.disk.open(folders_.database + kDamageMarker, {.create = true});
    if (marker.is(Errc::exists)) return {};  // This opening has tried already.
    if (!marker) return Failure(marker.error());
    Lock lock(mutex_);
    state_.can_be_restored = true;
    return {};
  }
  if (!is_due_ && now() >= next_reading_) {
    TRY(is_sound(cancellation));
    next_reading_ = after(kDay / 2);
  }
  return write_base_if_due(cancellation);
}

// Also finds out whether a base is due.
Result<bool> BackupKeeper::is_sound(const Cancellation& cancellation) {
  const Position position = source_.position();
  if (position.commit == 0) return true;
  const Result<LogEnd> end = backup_.restore([&](auto&) { return cancellation.keep_going(); });
  TRY(cancellation.keep_going());
  if (end && !end->has_gap && end->reached.commit >= position.commit) {
    const Timestamp time = wall_time();
    const std::chrono::duration<double> age(seconds_between(end->first_time.value_or(time), time));
    if (age > kDay) is_due_ = true;
    return true;
  }
  is_due_ = true;
  if (!is_unsound_.exchange(true)) {
    log::warning("the metadata's backup is to be made anew: {}",
                 end ? "its log lacks commits" : end.error().message);
  }
  return false;
}

Status BackupKeeper::write_base_if_due(const Cancellation& cancellation) {
  if (!is_due_ || !health_.check() || !state().damage.empty()) return {};
  // Only a database with no sound backup is worth the disk's reserve.
  const auto write = [&]() REQUIRES(work_mutex_) { return write_base(cancellation); };
  Status made = is_unsound_ ? folders_.space.with_reserve(write) : write();
  if (made.is(Errc::cancelled)) return made;
  if (made.is(Errc::corrupt)) note_damage(made.error());
  Lock lock(mutex_);
  state_.overdue =
      made ? ""
           : fmt::format("the metadata's backup is overdue{}: {}",
                         is_unsound_ ? ", and lacks commits until then" : "", made.error().message);
  return made ? Status() : fail(made.error().code, "{}", state_.overdue);
}

Status BackupKeeper::write_base(const Cancellation& cancellation) {
  const uint64_t covered = log_bytes_;
  const Snapshot snapshot = TRY(source_.snapshot());
  TRY(backup_.write_base(snapshot.position, *snapshot.records, cancellation));
  // Format version 1 had RocksDB's own backups there.
  std::error_code ignored;
  for (const char* name : {"/meta", "/private", "/shared", "/shared_checksum"})
    std::filesystem::remove_all(folders_.backup + name, ignored);

  log_limit_ = std::max(TRY(backup_.sizes()).base, kLeastLogLimit);
  log_bytes_ -= covered;
  is_due_ = is_unsound_ = false;
  note_logged(0);
  return {};
}

Status BackupKeeper::renew() {
  Lock working(work_mutex_);
  if (log_bytes_ > 0) is_due_ = true;
  return write_base_if_due({});
}

Status BackupKeeper::verify() {
  Lock working(work_mutex_);
  return TRY(is_sound({})) ? Status() : write_base_if_due({});
}

}  // namespace ckptfs::kv
