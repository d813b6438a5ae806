#pragma once

#include "checkpoints/survey/survey.h"

namespace ckptfs::checkpoints {

// The versions of a directory that hold a save which no complete one has yet replaced.
Result<std::set<uint64_t>> versions_with_last_saves(const Context& context, InodeId directory,
                                                    bool space_is_short);

}  // namespace ckptfs::checkpoints
