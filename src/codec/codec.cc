#include "ckptfs/codec/codec.h"

#include <algorithm>
#include <optional>

#include "codec/method.h"
#include "codec/plane_coder.h"
#include "codec/planes.h"
#include "codec/sample.h"
#include "codec/shape.h"
#include "codec/zstd_frame.h"

namespace ckptfs::codec {
namespace {

// Below this, the few bytes that coding could save are not worth setting it up.
constexpr size_t kMinSizeToCode = 128;

struct Encoded {
  Method method;
  size_t body_size;
};

// Rotating floats without a sign, such as Adam's second moment, would leave a constant bit in the
// second plane, and winning that back would take as long as coding the first.
Shape without_needless_rotation(Shape shape, Bytes plain) {
  if (shape.transform != Transform::rotate) return shape;
  const Sample sample(plain.subspan(shape.phase), shape.width, Transform::none);
  const auto is_negative = [](uint8_t top) { return top >= 0x80; };
  if (std::ranges::none_of(sample.plane(shape.width - 1), is_negative))
    shape.transform = Transform::none;
  return shape;
}

// Returns none, quickly, if a sample suggests that the chunk will not shrink.
std::optional<Encoded> try_coding(Bytes plain, Element element, MutableBytes body) {
  if (plain.size() < kMinSizeToCode) return std::nullopt;

  const bool width_known = element.width == 1 || has_planes(element.width);
  const Transform transform = element.is_float ? Transform::rotate : Transform::none;
  const Shape shape = width_known ? Shape{element.width, 0, transform} : guess_shape(plain);
  if (has_planes(shape.width)) {
    const std::optional<size_t> size =
        encode_planes(plain, without_needless_rotation(shape, plain), body);
    if (!size) return std::nullopt;
    return Encoded{Method::planes, *size};
  }

  const Compressibility kind = assess_chunk(plain);
  if (kind == Compressibility::incompressible) return std::nullopt;
  return Encoded{Method::zstd, compress_frame(plain, mode_for(kind), body)};
}

Status decode_raw(Bytes body, MutableBytes plain) {
  if (body.size() != plain.size()) {
    return fail(Errc::corrupt, "chunk has {} bytes, not {}", body.size(), plain.size());
  }
  std::ranges::copy(body, plain.begin());
  return {};
}

}  // namespace

size_t encode_bound(size_t plain_size) {
  return sizeof(Method) + std::max(frame_bound(plain_size), planes_bound(plain_size));
}

size_t encode(Bytes plain, Element element, MutableBytes stored) {
  CHECK(stored.size() >= encode_bound(plain.size()));
  const MutableBytes body = stored.subspan(sizeof(Method));
  std::optional<Encoded> encoded = try_coding(plain, element, body);
  if (!encoded || encoded->body_size >= plain.size()) {
    std::ranges::copy(plain, body.begin());
    encoded = {Method::raw, plain.size()};
  }
  stored[0] = static_cast<uint8_t>(encoded->method);
  return sizeof(Method) + encoded->body_size;
}

Status decode(Bytes stored, MutableBytes plain) {
  if (stored.empty()) return fail(Errc::corrupt, "chunk is empty");
  const Bytes body = stored.subspan(sizeof(Method));
  switch (Method{stored[0]}) {
    case Method::raw: return decode_raw(body, plain);
    case Method::zstd: return decompress_frame(body, plain);
    case Method::planes: return decode_planes(body, plain);
    case Method::delta: return fail(Errc::corrupt, "chunk is a delta, and has no base");
  }
  return fail(Errc::unsupported, "chunk has unknown method {}", stored[0]);
}

}  // namespace ckptfs::codec
