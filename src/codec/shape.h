#pragma once

#include "ckptfs/base/bytes.h"
#include "codec/transpose.h"

namespace ckptfs::codec {

// How a chunk divides into elements.
struct Shape {
  uint8_t width = 1;
  uint8_t phase = 0;  // The bytes before the first whole element; fewer than `width`.
  Transform transform = Transform::none;
};

constexpr bool has_planes(size_t width) { return width == 2 || width == 4 || width == 8; }

// Width 1 if the bytes show no period, or are too few to tell.
Shape guess_shape(Bytes plain);

}  // namespace ckptfs::codec
