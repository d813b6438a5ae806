#include "ckptfs/formats/endings.h"

#include <algorithm>

namespace ckptfs::formats {

bool looks_like_text(Bytes bytes) {
  return std::none_of(bytes.begin(), bytes.end(),
                      [](uint8_t byte) { return byte < '\a' || (byte > '\r' && byte < '\x1b'); });
}

}  // namespace ckptfs::formats
