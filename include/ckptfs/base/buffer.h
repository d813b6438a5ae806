#pragma once

#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "ckptfs/base/bytes.h"

namespace ckptfs {

// What direct I/O needs of addresses, offsets and lengths.
constexpr size_t kIoAlignment = 4096;

// Reusable scratch memory, aligned for direct I/O.
class Buffer {
 public:
  Buffer() = default;
  // Uses `lent`, which is aligned, for every size that fits it.
  explicit Buffer(MutableBytes lent) : lent_(lent) {}

  // At least `size` uninitialised bytes. Growing the buffer invalidates earlier spans.
  MutableBytes resize(size_t size);

 private:
  MutableBytes lent_;
  std::unique_ptr<uint8_t, decltype(&std::free)> data_{nullptr, &std::free};
  size_t capacity_ = 0;
};

// memcpy() to memory that is not in the CPU's cache and will not be read soon.
void copy_past_cache(uint8_t* target, Bytes source);

// Immutable bytes, with shared ownership of the memory that holds them.
struct SharedBytes {
  std::shared_ptr<const void> owner;
  Bytes bytes;

  static SharedBytes copy_of(Bytes source);
  SharedBytes slice(size_t offset, size_t length) const {
    return {owner, bytes.subspan(offset, length)};
  }
};

std::string joined(const std::vector<SharedBytes>& parts);

}  // namespace ckptfs
