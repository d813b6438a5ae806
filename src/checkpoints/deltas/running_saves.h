#pragma once

#include "checkpoints/saves/writers.h"
#include "ckptfs/history/ancestry.h"

namespace ckptfs::checkpoints {

enum class Standing {
  settled,
  newest,  // The last that its living writer has written, but not named as one of many saves.
  of_running_job  // It may be what its job resumes from.
};

// For live files that have not become deltas of later ones, oldest first. A writer has finished
// with a file once it has ended, or has gone on to another run.
Result<std::vector<Standing>> standings_of(kv::Reader& reader, Writers& writers,
                                           std::span<const fs::Inode> files,
                                           bool waits_for_unknown_writers);

}  // namespace ckptfs::checkpoints
