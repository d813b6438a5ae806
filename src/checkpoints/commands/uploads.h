#pragma once

#include "checkpoints/survey/checkpoint.h"

namespace ckptfs::checkpoints {

// The keys of the records that a bucket needs, to show the checkpoint at its present path: its
// members' inodes, and every name from the root down to them.
Result<std::vector<std::string>> keys_to_upload(kv::Reader& reader, const Checkpoint& checkpoint);

}  // namespace ckptfs::checkpoints
