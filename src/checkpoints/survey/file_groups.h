#pragma once

#include "checkpoint.h"

namespace ckptfs::checkpoints {

// Groups a directory's files into checkpoints: by their names, and by which ones a process writes
// together at every save. `recorded` means they are known to include a save of several files, whose
// writer may have exited.
Result<std::vector<Checkpoint>> group_files(const std::vector<Entry>& entries, Writers& writers,
                                            bool recorded);

// Adds `groups` to `series` in order, merging groups with the same numbers into one checkpoint.
void add_groups(std::vector<Checkpoint> groups, std::vector<Checkpoint>& series);

}  // namespace ckptfs::checkpoints
