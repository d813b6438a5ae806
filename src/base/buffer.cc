#include "ckptfs/base/buffer.h"

#include <vector>

#include "ckptfs/base/result.h"

namespace ckptfs {

MutableBytes Buffer::resize(size_t size) {
  if (size > capacity_) {
    capacity_ = round_up(size, kIoAlignment);
    data_.reset(static_cast<uint8_t*>(std::aligned_alloc(kIoAlignment, capacity_)));
    CHECK(data_ != nullptr);
  }
  return {data_.get(), size};
}

SharedBytes SharedBytes::copy_of(Bytes source) {
  auto copy = std::make_shared<const std::vector<uint8_t>>(source.begin(), source.end());
  return {copy, *copy};
}

}  // namespace ckptfs
