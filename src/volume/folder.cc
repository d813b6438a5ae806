#include "ckptfs/volume/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <thread>

#include "ckptfs/base/format_version.h"
#include "ckptfs/base/mutex.h"
#include "ckptfs/base/units.h"
#include "format_record.h"
#include "spare_copies.h"

namespace ckptfs::volume {
namespace {

constexpr const char* kFormatFile = "format.json";
// Written first and renamed last, so that a creation that was cut short can be run again.
constexpr const char* kUnfinishedFormatFile = "format.json.new";
constexpr const char* kStateFile = "state";
constexpr std::string_view kClosed = "closed";
// The state is overwritten in place, so that writing it needs no free space.
constexpr size_t kStateSize = 1024;
constexpr Features kOfACache{.bucket = true, .follower = true};

Result<Descriptor> open_directory(const std::string& path) {
  Descriptor directory(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (directory) return directory;
  const int error_number = errno;
  return fail_errno(error_number, "cannot open the store " + path);
}

std::string read_state(const std::string& path) {
  const auto text = read_small_file(system_disk(), path + "/" + kStateFile, kStateSize);
  std::string state = text.value_or("");
  state.resize(state.find_last_not_of(" \n") + 1);
  return state;
}

Failure in_use(const std::string& path) {
  const std::string state = read_state(path);
  const bool telling = !state.empty() && state != kClosed;
  return fail(Errc::busy, "the store {} is in use{}", path, telling ? ": " + state : "");
}

Result<Descriptor> lock_directory(const std::string& path) {
  Descriptor directory = TRY(open_directory(path));
  if (::flock(directory.get(), LOCK_EX | LOCK_NB) == 0) return directory;
  if (const int error_number = errno; error_number != EWOULDBLOCK) {
    return fail_errno(error_number, "cannot lock " + path);
  }
  return in_use(path);
}

// A process signals its state by locking one of the store's files.
bool is_locked(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file && ::flock(file.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

// Returns whether the lock became free.
Result<bool> wait_for_lock(const std::string& path, void (*still_waiting)(),
                           const std::function<bool()>& is_worth_it) {
  const Descriptor directory = TRY(open_directory(path));
  for (int tries = 1; ::flock(directory.get(), LOCK_SH | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK) return fail_errno(errno, "cannot lock the store");
    if (!is_worth_it()) return false;
    if (tries % 1000 == 350) still_waiting();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

}  // namespace

Folder::Folder(Disk& disk, std::string path, Descriptor lock)
    : disk_(&disk), path_(std::move(path)), lock_(std::move(lock)) {}

Result<Folder> Folder::open(Disk& disk, const std::string& path, Want want,
                            std::span<const int> locks) {
  if (!locks.empty()) {
    CHECK(locks.size() == 2);
    Folder folder(disk, path, Descriptor(locks[0]));
    folder.store_lock_ = std::make_unique<StoreLock>(Descriptor(locks[1]));
    folder.features_ = want == Want::cache ? kOfACache : TRY(features_of(disk, path));
    return folder;
  }
  std::error_code problem;
  if (want != Want::existing && !std::filesystem::exists(path, problem)) {
    std::filesystem::create_directories(path, problem);
    if (problem) return fail_errno(problem.value(), "cannot create the store " + path);
  }
  Folder folder(disk, path, TRY(lock_directory(path)));
  std::vector<std::string> names = TRY(disk.list(path));
  std::erase(names, "lost+found");
  std::sort(names.begin(), names.end());
  const auto holds = [&](const char* name) { return std::count(names.begin(), names.end(), name); };

  if (holds(kFormatFile)) {
    folder.features_ = TRY(features_of(disk, path));
    if (want == Want::fresh || want == Want::cache)
      return fail(Errc::exists, "{} is a ckptfs store already", path);
    TRY(folder.lock_out_other_machines());
    return folder;
  }
  if (!holds(kUnfinishedFormatFile) && has_spare_copies(disk, path))
    return fail(Errc::corrupt, "{} has lost its {}; see ckptfs check --repair", path, kFormatFile);
  if (want == Want::existing) {
    return fail(Errc::invalid, "{} is not a ckptfs store (it has no {}), nor in a mount of one",
                path, kFormatFile);
  }
  if (!names.empty() && !holds(kUnfinishedFormatFile)) {
    return fail(Errc::not_empty,
                "{} is not a ckptfs store and is not empty (it holds '{}'); choose a new or "
                "empty folder",
                path, printable(names.front()));
  }
  TRY(folder.start_creating(holds("bucket.json") > 0, want));
  return folder;
}

Result<std::vector<std::string>> Folder::mend(Disk& disk, const std::string& path, bool dry_run) {
  const Descriptor lock = TRY(lock_directory(path));
  return restore_spare_copies(disk, path, dry_run);
}

bool Folder::is_open(const std::string& path) { return !open_directory(path) || is_locked(path); }

Status Folder::lock_out_other_machines() {
  Result<std::unique_ptr<StoreLock>> lock = StoreLock::take(path_);
  if (lock.is(Errc::busy)) return in_use(path_);
  store_lock_ = TRY(std::move(lock));
  return {};
}

Result<Features> Folder::features_of(Disk& disk, const std::string& path) {
  const auto record = TRY(read_small_file(disk, path + "/" + kFormatFile, kMaxFormatRecordSize));
  Result<Features> features = check_format_record(record, path);
  if (!features.is(Errc::unsupported) || !has_spare_copies(disk, path)) return features;
  return fail(Errc::unsupported,
              "{}. If no newer ckptfs has opened it, {} is damaged: remove it, and ckptfs check "
              "--repair restores its copy",
              features.error().message, kFormatFile);
}

Status Folder::clear_attempt(bool had_a_bucket, Want want) {
  if (had_a_bucket && want != Want::fresh) {
    return fail(Errc::invalid, "init or recover did not finish in {}; run it again", path_);
  }
  std::error_code problem;
  for (const std::string& folder : {database_path(), backups_path()}) {
    std::filesystem::remove_all(folder, problem);
    if (problem) return fail_errno(problem.value(), "cannot remove " + folder);
  }
  if (!had_a_bucket) return {};
  TRY(disk_->sync_directory(path_));
  return disk_->remove(config_path());
}

// A cache keeps the marker of an unfinished creation, so that it never passes for a store.
Status Folder::empty() {
  CHECK(is_cache());
  for (const std::string& name : TRY(disk_->list(path_))) {
    if (name == kUnfinishedFormatFile || name == kStateFile || name == StoreLock::kFileName ||
        name.starts_with("log"))
      continue;
    std::error_code problem;
    std::filesystem::remove_all(path_ + "/" + name, problem);
    if (problem) return fail_errno(problem.value(), "cannot empty " + path_);
  }
  return {};
}

Status Folder::start_creating(bool had_a_bucket, Want want) {
  fresh_ = true;
  if (::fchmod(lock_.get(), 0700) != 0) {
    const int error_number = errno;
    return fail_errno(error_number, "cannot make the store " + path_ + " private to its owner");
  }
  const auto unless_there = [](const Status& made) {
    return made.is(Errc::exists) ? Status() : made;
  };
  const auto marker = disk_->open(path_ + "/" + kUnfinishedFormatFile, {.create = true});
  if (!marker && !marker.is(Errc::exists)) return Failure(marker.error());
  TRY(disk_->sync_directory(path_));
  TRY(lock_out_other_machines());
  if (want == Want::cache) features_ = kOfACache;
  TRY(is_cache() ? empty() : clear_attempt(had_a_bucket, want));
  TRY(unless_there(disk_->make_directory(packs_path())));
  return unless_there(disk_->make_directory(database_path()));
}

Status Folder::finish_creating(Features features) {
  const std::string marker = path_ + "/" + kUnfinishedFormatFile;
  if (features.bucket) TRY(disk_->sync_directory(path_));
  TRY(replace_file(*disk_, marker, new_format_record(features)));
  TRY(disk_->rename(marker, path_ + "/" + kFormatFile));
  TRY(disk_->sync_directory(path_));
  fresh_ = false;
  features_ = features;
  return disk_->sync_directory(path_ + "/..");
}

Status Folder::upgrade() {
  if (features_.version < kFormatVersion) {
    const std::string file = path_ + "/" + kFormatFile;
    const std::string record = TRY(read_small_file(*disk_, file, kMaxFormatRecordSize));
    TRY(check_format_record(record, path_));
    TRY(replace_file(*disk_, file, upgraded_format_record(record)));
  }
  // Sync even if the version was current: the last process may have died just after the rename.
  TRY(disk_->sync_directory(path_));
  features_.version = kFormatVersion;
  return {};
}

void Folder::mark_open(std::string_view purpose) {
  write_state(
      fmt::format("process {} has it {}, on the host {}", ::getpid(), purpose, host_name()));
}

void Folder::mark_mounted() {
  mounted_ = Descriptor(::open(packs_path().c_str(), O_RDONLY | O_CLOEXEC));
  (void)::flock(mounted_.get(), LOCK_EX);
}

// Takes a lock instead of writing the state: a write would wait behind the disk's backlog.
void Folder::mark_closing() {
  if (closing_) return;
  closing_ = Descriptor(::openat(lock_.get(), kStateFile, O_RDWR | O_CLOEXEC));
  (void)::flock(closing_.get(), LOCK_EX);
}

void Folder::mark_closed(const Status& outcome) {
  write_state(outcome ? kClosed : outcome.error().message);
}

// Only a message to other processes, so it is neither synced nor allowed to fail the caller.
void Folder::write_state(std::string_view state) {
  const Descriptor file(::openat(lock_.get(), kStateFile, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  const std::string line = fmt::format("{:{}}\n", state.substr(0, kStateSize - 1), kStateSize - 1);
  [[maybe_unused]] const ssize_t written = ::pwrite(file.get(), line.data(), line.size(), 0);
}

bool Folder::wait_while_closing(const std::string& path, void (*still_waiting)()) {
  const Deadline grace = after(std::chrono::seconds(3));
  // A killed daemon's locks go one by one, and its supervisor's a moment apart.
  const Deadline moment = after(std::chrono::milliseconds(200));
  const auto will_close = [&] {
    if (now() < moment || is_locked(path + "/" + kStateFile)) return true;
    return now() < grace && (is_locked(path + "/packs") || read_state(path) == kClosed);
  };
  return wait_for_lock(path, still_waiting, will_close).value_or(true);
}

Status Folder::wait_until_closed(const std::string& path, void (*still_waiting)()) {
  TRY(wait_for_lock(path, still_waiting, [] { return true; }));
  const std::string state = read_state(path);
  if (state == kClosed) return {};
  return fail(Errc::io, "the store {} was not closed cleanly; its last state: {}", path, state);
}

}  // namespace ckptfs::volume
