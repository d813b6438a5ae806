#pragma once

#include "ckptfs/history/holds.h"
#include "scanner.h"

namespace ckptfs::checkpoints {

// The checkpoint's files as the survey judged them, and the rest of its directory as far as the
// user may read it. Paths begin with `watched`, the watched directory's path in the mount.
Result<history::Hold> freeze(kv::Reader& reader, const history::Access& access,
                             const Sighting& sighting, const std::string& watched);

}  // namespace ckptfs::checkpoints
