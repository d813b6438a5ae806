#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "ckptfs/base/element.h"
#include "ckptfs/base/result.h"

namespace ckptfs::test {

struct Array {
  std::string name;
  Element element;
  std::string bytes;
  double max_percent;  // Of its size, once stored.
};

// One of each kind of data that checkpoints hold.
const std::vector<Array>& typical_arrays();

template <class T, class Generator>
std::string array_of(size_t count, Generator value_at) {
  std::string bytes(count * sizeof(T), '\0');
  for (size_t index = 0; index < count; ++index) {
    const auto value = static_cast<T>(value_at(index));
    std::memcpy(&bytes[index * sizeof(T)], &value, sizeof(T));
  }
  return bytes;
}

// Both work in buffers that end with the data, so that a sanitizer sees any overrun, and that
// start `misalignment` bytes into an allocation.
std::string encoded(std::string_view plain, Element element, size_t misalignment = 0);
Result<std::string> decoded(std::string_view stored, size_t plain_size, size_t misalignment = 0);

}  // namespace ckptfs::test
