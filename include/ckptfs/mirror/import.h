#pragma once

#include <string>
#include <vector>

#include "ckptfs/base/progress.h"

namespace ckptfs::volume {
class Volume;
}

namespace ckptfs::mirror {

// Paths are from the source.
struct Imported {
  struct Problem {
    std::string path;
    std::string cause;
  };

  uint64_t files = 0;
  uint64_t bytes = 0;
  uint64_t skipped_files = 0;  // The store had them already.
  uint64_t skipped_bytes = 0;
  std::vector<Problem> conflicts;   // The store has something else under that name.
  std::vector<Problem> withheld;    // They belong to a save that has a conflict.
  std::vector<Problem> unreadable;  // Or they kept changing.
};

// Adds to `path` in the store what it lacks of `source`, a directory or a file, and replaces
// nothing. The volume must have its background work, or no save is paired or versioned.
Result<Imported> import_tree(volume::Volume& volume, const std::string& source,
                             const std::string& path, Progress& progress);

}  // namespace ckptfs::mirror
