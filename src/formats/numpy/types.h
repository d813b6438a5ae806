#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ckptfs/base/element.h"

namespace ckptfs::formats {

struct NumpyType {
  Element element;  // Unknown for strings, raw bytes and big-endian numbers.
  uint64_t item_size = 0;
};

// For a byte order such as '<' and a code such as "f4". None for Python objects.
std::optional<NumpyType> numpy_type(char byte_order, std::string_view code);

// Such as "float32". A type that holds no little-endian numbers keeps its code.
std::string numpy_dtype(char byte_order, std::string_view code);

}  // namespace ckptfs::formats
