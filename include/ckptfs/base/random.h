#pragma once

#include "ckptfs/base/hash.h"
#include "ckptfs/base/little_endian.h"

namespace ckptfs {

inline uint64_t random_number() {
  std::array<uint8_t, 8> bytes{};
  fill_random(bytes);
  return little_endian(bytes, 0, bytes.size());
}

// 128 bits, as hexadecimal.
inline std::string random_id() {
  std::array<uint8_t, 16> id{};
  fill_random(id);
  return to_hex(id);
}

}  // namespace ckptfs
