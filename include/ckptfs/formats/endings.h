#pragma once

#include "ckptfs/base/bytes.h"

namespace ckptfs::formats {

// Whether the bytes are free of the control characters that text does not have.
bool looks_like_text(Bytes bytes);

}  // namespace ckptfs::formats
