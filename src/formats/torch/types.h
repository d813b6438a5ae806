#pragma once

#include <optional>
#include <string_view>

#include "ckptfs/base/element.h"

// What the globals in torch's pickles say about a storage's bytes.
namespace ckptfs::formats {

struct StorageType {
  Element element;        // Unknown for an untyped storage.
  uint8_t item_size = 1;  // Twice the element's width for complex numbers.
  std::string_view dtype;
};

// For a class such as "torch.FloatStorage".
std::optional<StorageType> storage_type(std::string_view global);

// For a dtype that has no storage class, such as "torch.uint16".
Element dtype_element(std::string_view global);

}  // namespace ckptfs::formats
