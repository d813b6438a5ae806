#include "ckptfs/base/buffer.h"

#include <cstring>
#include <vector>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "ckptfs/base/result.h"

namespace ckptfs {

MutableBytes Buffer::resize(size_t size) {
  if (!lent_.empty() && size <= lent_.size()) return lent_.first(size);
  if (size > capacity_) {
    capacity_ = round_up(size, kIoAlignment);
    // Not aligned_alloc(): glibc cannot reuse a freed aligned block for the next such request.
    data_.reset(static_cast<uint8_t*>(std::malloc(capacity_ + kIoAlignment)));
    CHECK(data_ != nullptr);
  }
  return {data_.get() + -reinterpret_cast<uintptr_t>(data_.get()) % kIoAlignment, size};
}

void copy_past_cache(uint8_t* target, Bytes source) {
  size_t done = 0;
#ifdef __SSE2__
  // An ordinary store would first fetch the line that it is about to overwrite.
  constexpr size_t kLine = 64;
  if (source.size() >= 16 * kKiB) {
    done = -reinterpret_cast<uintptr_t>(target) % kLine;
    std::memcpy(target, source.data(), done);
    for (; done + kLine <= source.size(); done += kLine) {
      const auto* from = reinterpret_cast<const __m128i*>(&source[done]);
      auto* to = reinterpret_cast<__m128i*>(target + done);
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) _mm_stream_si128(to + i, _mm_loadu_si128(from + i));
    }
    _mm_sfence();
  }
#endif
  std::memcpy(target + done, source.data() + done, source.size() - done);
}

SharedBytes SharedBytes::copy_of(Bytes source) {
  auto copy = std::make_shared<const std::vector<uint8_t>>(source.begin(), source.end());
  return {copy, *copy};
}

std::string joined(const std::vector<SharedBytes>& parts) {
  std::string bytes;
  for (const SharedBytes& part : parts) bytes += text_of(part.bytes);
  return bytes;
}

}  // namespace ckptfs
