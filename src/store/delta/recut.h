#pragma once

#include "file_map.h"

namespace ckptfs::store {

// Cuts a content again, at its tensors and at fixed steps elsewhere. This is for files whose layout
// was not known as they were written. `before_each_step` may wait, or end the
// work, which leaves the content as it was. The map is out of date afterwards.
Status recut(const FileServices& services, const FileMap& file,
             const std::function<Status()>& before_each_step);

}  // namespace ckptfs::store
