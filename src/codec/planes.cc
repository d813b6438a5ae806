#include "codec/planes.h"

#include <algorithm>

#include "ckptfs/base/buffer.h"
#include "ckptfs/base/little_endian.h"
#include "ckptfs/base/wire.h"
#include "codec/plane_coder.h"
#include "codec/sample.h"

namespace ckptfs::codec {
namespace {

constexpr size_t kLengthSize = 4;
// Shape, plain size, coders, and the bytes outside whole elements.
constexpr size_t kMaxHeaderSize = 3 + 10 + kMaxWidth + 2 * kMaxWidth;

// Hands out the front of a buffer, piece by piece.
MutableBytes take(MutableBytes& room, size_t size) {
  CHECK(size <= room.size());
  const MutableBytes piece = room.first(size);
  room = room.subspan(size);
  return piece;
}

void append(MutableBytes& room, Bytes bytes) {
  std::ranges::copy(bytes, take(room, bytes.size()).begin());
}

void put_length(MutableBytes field, size_t length) {
  for (size_t at = 0; at < kLengthSize; ++at) field[at] = static_cast<uint8_t>(length >> 8 * at);
}

size_t read_length(WireReader& reader) {
  const Bytes field = bytes_of(reader.raw(kLengthSize));
  return little_endian(field, 0, field.size());
}

// This thread's memory for the planes that are not raw.
MutablePlanes scratch_planes(size_t count, size_t width) {
  thread_local Buffer buffer;
  // Planes a power of two apart would compete for the same cache sets.
  constexpr size_t kCacheLine = 64;
  const size_t stride = round_up(count, kCacheLine) + 5 * kCacheLine;
  uint8_t* memory = buffer.resize(stride * width).data();
  MutablePlanes planes{};
  for (size_t index = 0; index < width; ++index) planes[index] = memory + index * stride;
  return planes;
}

Result<Shape> read_shape(WireReader& reader, size_t expected_size) {
  const Shape shape{reader.byte(), reader.byte(), static_cast<Transform>(reader.byte())};
  const uint64_t size = reader.varint();
  if (!reader.ok()) return fail(Errc::corrupt, "chunk has a malformed header");
  if (shape.transform != Transform::none && shape.transform != Transform::rotate) {
    return fail(Errc::unsupported, "chunk has unknown transform {}",
                static_cast<int>(shape.transform));
  }
  if (!has_planes(shape.width)) {
    return fail(Errc::unsupported, "chunk has unknown element width {}", shape.width);
  }
  if (size != expected_size) {
    return fail(Errc::corrupt, "chunk has {} bytes, not {}", size, expected_size);
  }
  if (shape.phase >= shape.width || shape.phase > size) {
    return fail(Errc::corrupt, "chunk has impossible phase {}", shape.phase);
  }
  return shape;
}

}  // namespace

size_t planes_bound(size_t plain_size) {
  size_t bound = 0;
  for (size_t width = 2; width <= kMaxWidth; width *= 2) {
    bound = std::max(bound, width * (kLengthSize + payload_bound(plain_size / width)));
  }
  return kMaxHeaderSize + bound;
}

std::optional<size_t> encode_planes(Bytes plain, Shape shape, MutableBytes body) {
  const size_t count = (plain.size() - shape.phase) / shape.width;
  const Bytes elements = plain.subspan(shape.phase, count * shape.width);

  const Sample sample(elements, shape.width, shape.transform);
  std::array<Compressibility, kMaxWidth> outlooks{};
  bool any_shrinks = false;
  for (size_t index = 0; index < shape.width; ++index) {
    outlooks[index] = assess_plane(sample.plane(index), count);
    any_shrinks |= outlooks[index] != Compressibility::incompressible;
  }
  if (!any_shrinks) return std::nullopt;

  MutableBytes room = body;
  WireWriter header;  // Short enough not to allocate.
  header.byte(shape.width).byte(shape.phase).byte(static_cast<uint8_t>(shape.transform));
  append(room, bytes_of(header.varint(plain.size()).take()));
  const MutableBytes coders = take(room, shape.width);
  append(room, plain.first(shape.phase));
  append(room, plain.subspan(shape.phase + elements.size()));

  // Raw planes come first, so their places are known and they are split straight into them.
  MutablePlanes planes = scratch_planes(count, shape.width);
  for (size_t index = 0; index < shape.width; ++index) {
    if (outlooks[index] != Compressibility::incompressible) continue;
    coders[index] = static_cast<uint8_t>(Coder::raw);
    planes[index] = take(room, count).data();
  }
  split(elements.data(), count, shape.width, shape.transform, planes);

  for (size_t index = 0; index < shape.width; ++index) {
    if (outlooks[index] == Compressibility::incompressible) continue;
    const MutableBytes length = take(room, kLengthSize);
    const CodedPlane coded = encode_plane({planes[index], count}, outlooks[index], room);
    take(room, coded.size);
    put_length(length, coded.size);
    coders[index] = static_cast<uint8_t>(coded.coder);
  }
  return body.size() - room.size();
}

Status decode_planes(Bytes body, MutableBytes plain) {
  WireReader reader(text_of(body));
  const Shape shape = TRY(read_shape(reader, plain.size()));
  const size_t count = (plain.size() - shape.phase) / shape.width;
  const MutableBytes elements = plain.subspan(shape.phase, count * shape.width);

  std::array<Coder, kMaxWidth> coders{};
  for (size_t index = 0; index < shape.width; ++index) coders[index] = Coder{reader.byte()};
  const Bytes head = bytes_of(reader.raw(shape.phase));
  const Bytes tail = bytes_of(reader.raw(plain.size() - shape.phase - elements.size()));

  Planes planes{};
  for (size_t index = 0; index < shape.width; ++index) {
    if (coders[index] == Coder::raw) planes[index] = bytes_of(reader.raw(count)).data();
  }
  const MutablePlanes scratch = scratch_planes(count, shape.width);
  for (size_t index = 0; index < shape.width; ++index) {
    if (coders[index] == Coder::raw) continue;
    const Bytes payload = bytes_of(reader.raw(read_length(reader)));
    if (!reader.ok()) break;
    TRY(decode_plane(coders[index], payload, {scratch[index], count}));
    planes[index] = scratch[index];
  }
  if (!reader.ok()) return fail(Errc::corrupt, "chunk is cut short");
  if (!reader.finished()) return fail(Errc::corrupt, "chunk has bytes after its last plane");

  std::ranges::copy(head, plain.begin());
  join(planes, count, shape.width, shape.transform, elements.data());
  std::ranges::copy(tail, plain.last(tail.size()).begin());
  return {};
}

}  // namespace ckptfs::codec
