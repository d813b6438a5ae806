#pragma once

#include "ckptfs/fs/filesystem.h"

namespace ckptfs::admin {

struct Resolved {
  fs::Place place;  // Has no name for the root.
  fs::Attributes attributes;
};

// Finds a path from the root of a store that is not mounted, and follows the symbolic links that
// stay within it.
Result<Resolved> resolve(fs::Filesystem& tree, const std::string& path);

}  // namespace ckptfs::admin
