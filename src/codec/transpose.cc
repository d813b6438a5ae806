#include "codec/transpose.h"

#include <bit>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/transpose.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ckptfs::codec::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<uint8_t, 32>;
using Vector = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr size_t kLanes = hn::MaxLanes(kTag);

// An 8-way split is a 4-way split, then a 2-way one: bytes k and k + 4 meet in row k of a small
// buffer.
template <size_t kWidth>
HWY_INLINE void load_elements(const uint8_t* from, Vector (&bytes)[kWidth]) {
  if constexpr (kWidth == 2) {
    hn::LoadInterleaved2(kTag, from, bytes[0], bytes[1]);
  } else if constexpr (kWidth == 4) {
    hn::LoadInterleaved4(kTag, from, bytes[0], bytes[1], bytes[2], bytes[3]);
  } else {
    uint8_t rows[4][2 * kLanes];
    for (size_t at : {size_t{0}, kLanes}) {
      hn::LoadInterleaved4(kTag, from + 4 * at, bytes[0], bytes[1], bytes[2], bytes[3]);
#pragma GCC unroll 4
      for (size_t k = 0; k < 4; ++k) hn::StoreU(bytes[k], kTag, rows[k] + at);
    }
#pragma GCC unroll 4
    for (size_t k = 0; k < 4; ++k) hn::LoadInterleaved2(kTag, rows[k], bytes[k], bytes[k + 4]);
  }
}

template <size_t kWidth>
HWY_INLINE void store_elements(const Vector (&bytes)[kWidth], uint8_t* to) {
  if constexpr (kWidth == 2) {
    hn::StoreInterleaved2(bytes[0], bytes[1], kTag, to);
  } else if constexpr (kWidth == 4) {
    hn::StoreInterleaved4(bytes[0], bytes[1], bytes[2], bytes[3], kTag, to);
  } else {
    uint8_t rows[4][2 * kLanes];
#pragma GCC unroll 4
    for (size_t k = 0; k < 4; ++k) hn::StoreInterleaved2(bytes[k], bytes[k + 4], kTag, rows[k]);
    for (size_t at : {size_t{0}, kLanes}) {
      hn::StoreInterleaved4(hn::LoadU(kTag, rows[0] + at), hn::LoadU(kTag, rows[1] + at),
                            hn::LoadU(kTag, rows[2] + at), hn::LoadU(kTag, rows[3] + at), kTag,
                            to + 4 * at);
    }
  }
}

// Rotates the 16-bit numbers whose halves are given.
template <int kBits>
HWY_INLINE void rotate_left(Vector& low, Vector& high) {
  const Vector new_low = hn::Or(hn::ShiftLeft<kBits>(low), hn::ShiftRight<8 - kBits>(high));
  high = hn::Or(hn::ShiftLeft<kBits>(high), hn::ShiftRight<8 - kBits>(low));
  low = new_low;
}

HWY_INLINE void rotate_right_by_one(Vector& low, Vector& high) {
  std::swap(low, high);
  rotate_left<7>(low, high);
}

// The pointers come by value, or each byte stored could alias them and force a reload.
template <size_t kWidth>
void split_vectors(const uint8_t* elements, size_t count, bool rotate, MutablePlanes planes) {
  for (size_t at = 0; at < count; at += kLanes) {
    Vector bytes[kWidth];
    load_elements(elements + at * kWidth, bytes);
    if (rotate) rotate_left<1>(bytes[kWidth - 2], bytes[kWidth - 1]);
#pragma GCC unroll 8
    for (size_t k = 0; k < kWidth; ++k) hn::StoreU(bytes[k], kTag, planes[k] + at);
  }
}

template <size_t kWidth>
void join_vectors(Planes planes, size_t count, bool rotate, uint8_t* elements) {
  for (size_t at = 0; at < count; at += kLanes) {
    Vector bytes[kWidth];
#pragma GCC unroll 8
    for (size_t k = 0; k < kWidth; ++k) bytes[k] = hn::LoadU(kTag, planes[k] + at);
    if (rotate) rotate_right_by_one(bytes[kWidth - 2], bytes[kWidth - 1]);
    store_elements(bytes, elements + at * kWidth);
  }
}

// These two do whole vectors only, and return how many elements that was.
size_t split_most(const uint8_t* elements, size_t count, size_t width, bool rotate,
                  const MutablePlanes& planes) {
  count -= count % kLanes;
  if (width == 2) split_vectors<2>(elements, count, rotate, planes);
  if (width == 4) split_vectors<4>(elements, count, rotate, planes);
  if (width == 8) split_vectors<8>(elements, count, rotate, planes);
  return count;
}

size_t join_most(const Planes& planes, size_t count, size_t width, bool rotate, uint8_t* elements) {
  count -= count % kLanes;
  if (width == 2) join_vectors<2>(planes, count, rotate, elements);
  if (width == 4) join_vectors<4>(planes, count, rotate, elements);
  if (width == 8) join_vectors<8>(planes, count, rotate, elements);
  return count;
}

}  // namespace
}  // namespace ckptfs::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ckptfs::codec {
namespace {

HWY_EXPORT(split_most);
HWY_EXPORT(join_most);

void rotate_pair(uint8_t& low, uint8_t& high, int bits_left) {
  const uint16_t rotated = std::rotl(static_cast<uint16_t>(high << 8 | low), bits_left);
  low = static_cast<uint8_t>(rotated);
  high = static_cast<uint8_t>(rotated >> 8);
}

}  // namespace

void split(const uint8_t* elements, size_t count, size_t width, Transform transform,
           const MutablePlanes& planes) {
  const bool rotate = transform == Transform::rotate;
  size_t at = HWY_DYNAMIC_DISPATCH(split_most)(elements, count, width, rotate, planes);
  for (; at < count; ++at) {
    for (size_t k = 0; k < width; ++k) planes[k][at] = elements[at * width + k];
    if (rotate) rotate_pair(planes[width - 2][at], planes[width - 1][at], 1);
  }
}

void join(const Planes& planes, size_t count, size_t width, Transform transform,
          uint8_t* elements) {
  const bool rotate = transform == Transform::rotate;
  size_t at = HWY_DYNAMIC_DISPATCH(join_most)(planes, count, width, rotate, elements);
  for (; at < count; ++at) {
    uint8_t* element = elements + at * width;
    for (size_t k = 0; k < width; ++k) element[k] = planes[k][at];
    if (rotate) rotate_pair(element[width - 2], element[width - 1], -1);
  }
}

}  // namespace ckptfs::codec
#endif
