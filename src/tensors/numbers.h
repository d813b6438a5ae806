#pragma once

#include <string_view>

#include "ckptfs/tensors/figures.h"

// What the bytes of each dtype mean, and the sums over them.
namespace ckptfs::tensors {

struct NumberType {
  std::string_view name;
  uint8_t width = 0;  // Of one value.
  bool is_float = false;
  void (*decode)(const uint8_t* from, size_t count, double* to) = nullptr;
  uint8_t values = 1;  // In one item.
};

// Null if its numbers are not read.
const NumberType* number_type(std::string_view dtype);

struct Numbers {
  const NumberType* type = nullptr;
  Bytes bytes;
};

// `other` has no type, or as many values. Neither has more than 4 GiB.
Figures figures_of(Numbers own, Numbers other);

}  // namespace ckptfs::tensors
