#pragma once

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/result.h"
#include "codec/sample.h"
#include "codec/zstd_frame.h"

// One plane to its payload and back. A new entropy coder needs only a value and a case here.
namespace ckptfs::codec {

// The values are stored.
enum class Coder : uint8_t {
  raw = 0,  // Has no payload: the plane is used where it lies.
  constant = 1,
  zstd = 2,
};

struct CodedPlane {
  Coder coder;
  size_t size;
};

constexpr ZstdMode mode_for(Compressibility kind) {
  return kind == Compressibility::skewed ? ZstdMode::huffman_only : ZstdMode::level_1;
}

// The room that encode_plane() needs.
size_t payload_bound(size_t plane_size);

// `plane` is not empty. Never picks Coder::raw.
CodedPlane encode_plane(Bytes plane, Compressibility kind, MutableBytes payload);

// For any `coder` but Coder::raw; an unknown one is refused.
Status decode_plane(Coder coder, Bytes payload, MutableBytes plane);

}  // namespace ckptfs::codec
