#pragma once

#include "ckptfs/layout/scanner.h"
#include "ckptfs/store/draft.h"

namespace ckptfs::store {

// Reads the file's headers, and none of its tensors.
Result<layout::Scanner> scan(Draft& bytes);

}  // namespace ckptfs::store
