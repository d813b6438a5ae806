#pragma once

#include "file_map.h"

namespace ckptfs::store {

// Re-chunks a content: at tensor boundaries, and at fixed steps elsewhere. For files whose layout
// was unknown while they were written. `before_each_step` may wait, or fail, which leaves the
// content unchanged. `file` is out of date afterwards.
Status recut(const FileServices& services, const FileMap& file,
             const std::function<Status()>& before_each_step);

}  // namespace ckptfs::store
