#pragma once

#include "checkpoints/survey/checkpoint.h"
#include "ckptfs/history/records.h"

namespace ckptfs::checkpoints {

// Tells the saves that newer ones have replaced from all else that was removed from a directory.
// That takes evidence, since the rest is kept for longer: docs/internals/history.md lists it.
Result<std::vector<history::Fate>> judge_removals(
    const Context& context, InodeId directory, const std::vector<history::VersionRecord>& removals);

}  // namespace ckptfs::checkpoints
