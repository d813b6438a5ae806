#pragma once

#include "changes.h"
#include "ckptfs/volume/volume.h"

// Bringing a plain tree up to date with its store, before a job starts.
namespace ckptfs::mirror {

// Moves these files to a new folder in the tree's `.ckptfs`, and removes those of the directories
// that are then empty. Returns the folder, if it made one.
Result<std::optional<std::string>> set_aside(const PlainTree& tree,
                                             const std::vector<std::string>& files,
                                             const std::vector<std::string>& directories);

// Adds what the tree lacks of the checkpoints that a job may resume from, and of the small files.
// Replaces nothing. Notes each file in `changes.known` or `changes.unfetched`.
Status fetch(volume::Volume& volume, const PlainTree& tree, Changes& changes, const Tell& tell,
             Progress& progress);

}  // namespace ckptfs::mirror
