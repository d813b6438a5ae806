#include "ckptfs/base/disk_space.h"

#include <thread>

#include "ckptfs/base/log.h"

namespace ckptfs {

DiskSpace::DiskSpace(Disk& disk, std::string directory)
    : disk_(disk), directory_(std::move(directory)), reserve_path_(directory_ + "/reserve") {}

Result<Capacity> DiskSpace::capacity() const { return disk_.capacity(directory_); }

void DiskSpace::refill_reserve() {
  Lock lock(reserve_mutex_);
  if (has_reserve()) return;
  (void)disk_.remove(reserve_path_);
  if (capacity().value_or(Capacity{}).available_bytes < 2 * kReserveSize) return;
  auto file = disk_.open(reserve_path_, {.create = true});
  if (file && !(*file)->allocate(kReserveSize)) (void)disk_.remove(reserve_path_);
}

bool DiskSpace::has_reserve() const {
  const auto file = disk_.open(reserve_path_, {});
  return file && (*file)->size().value_or(0) == kReserveSize;
}

Status DiskSpace::with_reserve(const std::function<Status()>& operation) {
  Status status = operation();
  if (!status.is(Errc::no_space)) return status;
  {
    Lock lock(reserve_mutex_);
    if (disk_.remove(reserve_path_)) log::warning("using the reserve: {}", status.error().message);
  }
  return operation();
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
