#pragma once

#include "ckptfs/base/hash.h"

namespace ckptfs {

// 128 bits, as hexadecimal.
inline std::string random_id() {
  std::array<uint8_t, 16> id{};
  fill_random(id);
  return to_hex(id);
}

}  // namespace ckptfs
