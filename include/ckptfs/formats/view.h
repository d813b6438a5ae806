#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ckptfs::formats {

using Shape = std::vector<uint64_t>;

constexpr size_t kMaxRank = 32;

// A tensor as its framework sees it. Several may share bytes. Nothing here has been checked against
// anything else, or against the file's size.
struct View {
  std::string name;
  std::string dtype;  // As PyTorch spells it, where it has the type: "bfloat16".
  Shape shape;
  Shape strides;  // In items. Empty if the items are in row-major order.
  uint64_t offset = 0;
  uint64_t size = 0;  // The bytes from `offset` on in which its items must lie.
};

}  // namespace ckptfs::formats
