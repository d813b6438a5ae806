#pragma once

#include "history/versions/settling.h"
#include "views.h"

namespace ckptfs::history {

// Serves `.ckptfs`, makes a version before a change would lose something, and passes the rest on.
std::unique_ptr<fs::Filesystem> make_versioned_filesystem(fs::LiveFilesystem& live,
                                                          kv::Reader& reader, store::Store& store,
                                                          Views& views, VersionTriggers& triggers,
                                                          Listener& listener);

}  // namespace ckptfs::history
