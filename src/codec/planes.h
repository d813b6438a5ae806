#pragma once

#include <optional>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/result.h"
#include "codec/shape.h"

// An array as coded byte planes: all of the stored form after the method byte, so that any method
// that yields an array can end in it.
namespace ckptfs::codec {

// The room that encode_planes() needs.
size_t planes_bound(size_t plain_size);

// `shape` has planes, and `plain` a whole element. Returns the size used, or nothing if no plane
// looks like shrinking.
std::optional<size_t> encode_planes(Bytes plain, Shape shape, MutableBytes body);

Status decode_planes(Bytes body, MutableBytes plain);

}  // namespace ckptfs::codec
