#pragma once

#include <functional>

#include "ckptfs/base/progress.h"
#include "ckptfs/fs/filesystem.h"

namespace ckptfs::admin {

struct Exported {
  uint64_t files = 0;
  uint64_t bytes = 0;
};
using OnDamage = std::function<void(const std::string& path, const Error& cause)>;

// Copies `path` of the filesystem to `target`, which must be new or an empty directory. What can
// be read of a damaged file goes to NAME.damaged, with holes for the rest.
Result<Exported> export_tree(fs::Filesystem& filesystem, const std::string& path,
                             const std::string& target, Progress& progress,
                             const OnDamage& on_damage);

}  // namespace ckptfs::admin
