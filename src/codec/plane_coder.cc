#include "codec/plane_coder.h"

#include <cstring>

namespace ckptfs::codec {

size_t payload_bound(size_t plane_size) { return frame_bound(plane_size); }

CodedPlane encode_plane(Bytes plane, Compressibility kind, MutableBytes payload) {
  if (std::memcmp(plane.data(), plane.data() + 1, plane.size() - 1) == 0) {
    payload[0] = plane[0];
    return {Coder::constant, 1};
  }
  return {Coder::zstd, compress_frame(plane, mode_for(kind), payload)};
}

Status decode_plane(Coder coder, Bytes payload, MutableBytes plane) {
  switch (coder) {
    case Coder::constant:
      if (payload.size() != 1) return fail(Errc::corrupt, "chunk has a malformed constant plane");
      std::memset(plane.data(), payload[0], plane.size());
      return {};
    case Coder::zstd: return decompress_frame(payload, plane);
    default:
      return fail(Errc::unsupported, "chunk has unknown plane coder {}", static_cast<int>(coder));
  }
}

}  // namespace ckptfs::codec
