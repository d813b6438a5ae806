#pragma once

#include "ckptfs/history/parts.h"

namespace ckptfs::history {

// Serves `.ckptfs`, cuts a version before a change would lose something, and passes the rest on.
std::unique_ptr<fs::Filesystem> make_versioned_filesystem(Parts& parts);

}  // namespace ckptfs::history
