#pragma once

#include "ckptfs/base/clock.h"
#include "ckptfs/base/disk.h"

namespace ckptfs::kv {

// Frees a folder's name, whatever has it. Returns the new path, or nothing if there was nothing to
// keep.
inline Result<std::string> move_aside(Disk& disk, const std::string& path) {
  if (const auto names = disk.list(path); names && names->empty()) return "";
  std::string aside;
  for (int64_t time = wall_time().seconds; aside.empty() || disk.list(aside); ++time)
    aside = fmt::format("{}.damaged-{}", path, time);
  const Status moved = disk.rename(path, aside);
  if (moved.is(Errc::not_found)) return "";
  TRY(moved);
  return aside;
}

}  // namespace ckptfs::kv
