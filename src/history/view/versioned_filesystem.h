#pragma once

#include "history/retention/yielding_bytes.h"
#include "history/versions/settling.h"
#include "views.h"

namespace ckptfs::history {

// Serves `.ckptfs`, makes a version before a change would lose something, and passes the rest on.
std::unique_ptr<fs::Filesystem> make_versioned_filesystem(const Backing& backing, Views& views,
                                                          VersionTriggers& triggers,
                                                          YieldingBytes& yielding_bytes,
                                                          Listener& listener,
                                                          decltype(Settings::freezes) freezes);

}  // namespace ckptfs::history
