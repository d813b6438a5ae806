#pragma once

#include <cstdint>

namespace ckptfs {

// The element type of an array of numbers. Only guides compression: a wrong type costs space.
struct Element {
  uint8_t width = 0;  // 1, 2, 4 or 8 bytes, little-endian; 0 when unknown.
  bool is_float = false;

  bool operator==(const Element&) const = default;
};

}  // namespace ckptfs
