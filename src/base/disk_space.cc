#include "ckptfs/base/disk_space.h"

#include <thread>
#include <utility>

#include "ckptfs/base/log.h"

namespace ckptfs {

DiskSpace::DiskSpace(Disk& disk, std::string directory)
    : disk_(disk), directory_(std::move(directory)), reserve_path_(directory_ + "/reserve") {}

Result<Capacity> DiskSpace::capacity() const {
  Capacity capacity = TRY(disk_.capacity(directory_));
  capacity.available_bytes += pieces_ * kReserveSize;
  return capacity;
}

void DiskSpace::refill_reserve() {
  Lock lock(reserve_mutex_);
  if (has_reserve()) return;
  (void)disk_.remove(reserve_path_);
  if (disk_.capacity(directory_).value_or(Capacity{}).available_bytes >= 2 * kReserveSize) {
    preallocate(reserve_path_);
  }
}

bool DiskSpace::preallocate(const std::string& path) {
  const auto file = disk_.open(path, {.create = true});
  if (const Result<bool> wrote = file ? fill(**file, kReserveSize) : Failure(file.error())) {
    must_write_ = *wrote;
    return true;
  }
  (void)disk_.remove(path);
  return false;
}

std::string DiskSpace::piece_path(uint64_t number) const {
  return fmt::format("{}.{}", reserve_path_, number);
}

bool DiskSpace::set_aside(uint64_t bytes) {
  // Left free because packs in flight take disk space before their set-aside share is released.
  constexpr uint64_t kLeftFree = 6 * kReserveSize;
  Lock lock(reserve_mutex_);
  if (!std::exchange(found_old_pieces_, true)) {
    for (const std::string& name : disk_.list(directory_).value_or(std::vector<std::string>())) {
      if (name.starts_with("reserve.")) (void)disk_.remove(directory_ + "/" + name);
    }
  }
  const uint64_t wanted = round_up(bytes, kReserveSize) / kReserveSize;
  while (pieces_ > wanted) (void)disk_.remove(piece_path(pieces_--));
  while (pieces_ < wanted &&
         disk_.capacity(directory_).value_or(Capacity{}).available_bytes >= kLeftFree &&
         preallocate(piece_path(pieces_ + 1))) {
    ++pieces_;
  }
  return pieces_ == wanted;
}

bool DiskSpace::give_up_some(const Error& cause) {
  Lock lock(reserve_mutex_);
  if (pieces_ > 0) {
    (void)disk_.remove(piece_path(pieces_--));
    return true;
  }
  if (disk_.remove(reserve_path_)) log::warning("using the reserve: {}", cause.message);
  return false;
}

bool DiskSpace::has_reserve() const {
  const auto file = disk_.open(reserve_path_, {});
  return file && (*file)->size().value_or(0) == kReserveSize;
}

Status DiskSpace::with_reserve(const std::function<Status()>& operation) {
  Status status = operation();
  for (bool more = true; more && status.is(Errc::no_space); status = operation()) {
    more = give_up_some(status.error());
  }
  return status;
}

Status DiskSpace::until_room(const std::function<Status()>& operation) {
  Status status = with_reserve(operation);
  if (!status.is(Errc::no_space)) return status;
  log::error("waiting for free space on the disk of {}: {}", directory_, status.error().message);
  ++waiters_;
  while (status.is(Errc::no_space)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
    status = with_reserve(operation);
  }
  --waiters_;
  return status;
}

}  // namespace ckptfs
