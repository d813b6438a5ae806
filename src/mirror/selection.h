#pragma once

#include "changes.h"
#include "ckptfs/volume/volume.h"
#include "stored_saves.h"

namespace ckptfs::mirror {

// What a job needs of its store, and its tree lacks.
struct Selection {
  StoredSaves saves;
  std::map<std::string, fs::Inode> stored;  // Everything, by path.
  std::vector<std::string> wanted;          // Each directory before what it holds.
  std::string left;                         // For people. Empty if nothing is left out.
};

Result<Selection> select_files(volume::Volume& volume, const PlainTree& tree,
                               const Changes& changes);

}  // namespace ckptfs::mirror
