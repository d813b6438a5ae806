#pragma once

#include "ckptfs/history/holds.h"
#include "scanner.h"

namespace ckptfs::checkpoints {

// The checkpoint's files as the survey judged them, and the rest of its directory as far as the
// user may read it. Paths are from the watched directory, or from its parent if it is the
// checkpoint.
Result<history::Hold> freeze(kv::Reader& reader, const history::Access& access,
                             const Sighting& sighting);

}  // namespace ckptfs::checkpoints
