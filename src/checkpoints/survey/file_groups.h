#pragma once

#include "checkpoint.h"

namespace ckptfs::checkpoints {

// Which of the files that lie side by side in a directory make one checkpoint: those whose names
// say so, and those that one process writes together at every save. `recorded` if they are known to
// hold a save of several files, whose writer may be gone by now.
Result<std::vector<Checkpoint>> group_files(const std::vector<Entry>& entries, Writers& writers,
                                            bool recorded);

// Keeps the series in order, and makes one checkpoint of the groups that have the same numbers.
void add_groups(std::vector<Checkpoint> groups, std::vector<Checkpoint>& series);

}  // namespace ckptfs::checkpoints
