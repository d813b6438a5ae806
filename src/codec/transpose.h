#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// Elements to byte planes and back. Any alignment will do; inputs and outputs must not overlap.
namespace ckptfs::codec {

constexpr size_t kMaxWidth = 8;

// What is done to each element before its bytes are dealt out. The values are stored.
enum class Transform : uint8_t {
  none = 0,
  // Rotates the top 16 bits left by one, so that a float's exponent has the top plane. The bytes
  // below stay put, and so stay empty in a float that was cast up from a narrower one.
  rotate = 1,
};

// Least significant first. Only as many are used as an element has bytes.
using Planes = std::array<const uint8_t*, kMaxWidth>;
using MutablePlanes = std::array<uint8_t*, kMaxWidth>;

// `width` is 2, 4 or 8.
void split(const uint8_t* elements, size_t count, size_t width, Transform transform,
           const MutablePlanes& planes);
void join(const Planes& planes, size_t count, size_t width, Transform transform, uint8_t* elements);

}  // namespace ckptfs::codec
