#pragma once

#include <cstdint>

namespace ckptfs {

// The version of everything stored: a store's folder, its records and its bucket. See
// docs/internals/format.md.
constexpr uint64_t kFormatVersion = 2;

}  // namespace ckptfs
