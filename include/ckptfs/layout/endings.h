#pragma once

#include <optional>
#include <string_view>

#include "ckptfs/base/bytes.h"

// Whether a file is whole, for formats that the scanner does not follow.
namespace ckptfs::layout {

// How much of each end of a file ends_properly() needs.
constexpr size_t kEndSample = 256;

// For HDF5, .keras, Paddle's pickles and TensorFlow's index. None for any other file.
std::optional<bool> ends_properly(std::string_view name, Bytes head, Bytes tail, uint64_t size);

bool looks_like_text(Bytes bytes);

// Follows a JSON document's brackets and strings only, since Python writes NaN and Infinity.
class JsonBalance {
 public:
  void feed(Bytes bytes);
  bool is_whole() const { return seen_anything_ && depth_ == 0 && !in_string_; }

 private:
  int64_t depth_ = 0;
  bool seen_anything_ = false;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace ckptfs::layout
