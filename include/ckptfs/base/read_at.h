#pragma once

#include <span>

#include "ckptfs/base/descriptor.h"
#include "ckptfs/base/result.h"

namespace ckptfs {

// Fewer bytes only at the end of the file.
Result<size_t> read_at(const Descriptor& file, uint64_t offset, std::span<uint8_t> into);

}  // namespace ckptfs
