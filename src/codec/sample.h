#pragma once

#include <array>

#include "ckptfs/base/bytes.h"
#include "codec/transpose.h"

namespace ckptfs::codec {

// A sample of each plane of a chunk, taken from short stretches of it. Deterministic.
class Sample {
 public:
  static constexpr size_t kStretchLength = 16;  // In elements.
  static constexpr size_t kMaxCount = 64 * kStretchLength;

  // `width` is 1, 2, 4 or 8. A partial element at the end is left out.
  Sample(Bytes elements, size_t width, Transform transform);

  Bytes plane(size_t index) const { return {planes_[index].data(), count_}; }

 private:
  size_t count_;
  std::array<std::array<uint8_t, kMaxCount>, kMaxWidth> planes_;
};

enum class Compressibility {
  incompressible,
  skewed,      // Some bytes are commoner than others, but in no order.
  repetitive,  // Nearly empty, or with runs or repeats.
};

// Assesses a plane of `plane_size` bytes by its sample, which is not empty.
Compressibility assess_plane(Bytes sample, size_t plane_size);

// Assesses a chunk that has no planes, and is not empty.
Compressibility assess_chunk(Bytes plain);

}  // namespace ckptfs::codec
