#pragma once

#include <cstdint>

namespace ckptfs {

// The version of everything stored: a store's folder, its records and its bucket. See
// docs/internals/format.md.
constexpr uint64_t kFormatVersion = 2;
// The first release that reads it. A store names this, for older programs to tell their users.
constexpr const char* kFormatRelease = "0.2.0";

}  // namespace ckptfs
