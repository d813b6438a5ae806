#pragma once

#include <optional>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/result.h"

// A chunk as its difference from another, its base. docs/internals/codec.md describes the stored
// form. Thread-safe, as the rest of the codec is.
namespace ckptfs::codec {

// How a chunk lines up with its base. A wrong one only costs space.
struct Alignment {
  int64_t shift = 0;  // Where in the base the chunk's first byte belongs; it may be outside.
  uint8_t width = 0;  // Of the elements. If it is 0, it and the phase are guessed.
  uint8_t phase = 0;  // The bytes before the first whole element.
};

// Returns the stored size, or nothing unless that fits into `stored` with a little to spare.
std::optional<size_t> encode_delta(Bytes plain, Bytes base, Alignment alignment,
                                   MutableBytes stored);

// `plain` has the size of the original. Safe on any input, but damage may go unnoticed.
Status decode_delta(Bytes stored, Bytes base, MutableBytes plain);

}  // namespace ckptfs::codec
