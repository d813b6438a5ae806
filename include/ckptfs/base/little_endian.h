#pragma once

#include "ckptfs/base/bytes.h"

namespace ckptfs {

// The unsigned field of `width` bytes, at most 8, that starts at `at`.
inline uint64_t little_endian(Bytes bytes, size_t at, size_t width) {
  uint64_t value = 0;
  for (size_t i = 0; i < width; ++i) value |= uint64_t{bytes[at + i]} << (8 * i);
  return value;
}

}  // namespace ckptfs
