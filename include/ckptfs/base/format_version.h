#pragma once

#include <cstdint>

namespace ckptfs {

// Of all that is stored: a store's folder, its records and its bucket. See
// docs/internals/format.md.
constexpr uint64_t kFormatVersion = 2;

}  // namespace ckptfs
