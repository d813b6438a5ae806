#pragma once

#include "ckptfs/history/records.h"

namespace ckptfs::history {

// Makes the record of a removed directory whole. What went in the same sweep joins its tree, and
// its other removals move to its parent. Works in bounded transactions, and can be cut off and
// repeated.
Status assemble(kv::Engine& engine, const VersionRecord& directory, const FilePolicy& files);

}  // namespace ckptfs::history
