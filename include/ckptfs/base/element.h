#pragma once

#include <cstdint>

namespace ckptfs {

// What a run of bytes is an array of. It only steers compression: a wrong one costs space.
struct Element {
  uint8_t width = 0;  // 1, 2, 4 or 8 bytes, little-endian; 0 when unknown.
  bool is_float = false;

  bool operator==(const Element&) const = default;
};

}  // namespace ckptfs
