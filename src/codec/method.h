#pragma once

#include <cstdint>

namespace ckptfs::codec {

// The first stored byte.
enum class Method : uint8_t {
  raw = 0,
  zstd = 1,
  planes = 2,
  delta = 3,
};

}  // namespace ckptfs::codec
