#include "boxes.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace ckptfs::tensors {
namespace {

constexpr size_t kMostOpen = 16;
constexpr uint64_t kMaxSpanBytes = 2 * kMiB;
// Reading past gaps is quicker than another call, up to this size or this many times what is used.
constexpr uint64_t kSmallSpanBytes = 16 * kKiB;
constexpr uint64_t kMostWaste = 4;

uint64_t times(uint64_t a, uint64_t b) { return __builtin_mul_overflow(a, b, &a) ? UINT64_MAX : a; }

void copy_items(const uint8_t* from, const uint64_t* from_strides, uint8_t* to,
                const uint64_t* to_strides, std::span<const uint64_t> shape, size_t item_size) {
  if (shape.empty() || (shape.size() == 1 && *from_strides == 1)) {
    std::memcpy(to, from, (shape.empty() ? 1 : shape[0]) * item_size);
    return;
  }
  for (uint64_t i = 0; i < shape[0]; ++i) {
    copy_items(from + i * *from_strides * item_size, from_strides + 1,
               to + i * *to_strides * item_size, to_strides + 1, shape.subspan(1), item_size);
  }
}

bool is_row_major(const Shape& shape, const Shape& strides, const Shape& wanted) {
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] > 1 && strides[i] != wanted[i]) return false;
  }
  return true;
}

}  // namespace

uint64_t count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), uint64_t{1}, times);
}

uint64_t span_of(const Shape& shape, const Shape& strides) {
  if (count_of(shape) == 0) return 0;
  uint64_t span = 1;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (__builtin_add_overflow(span, times(shape[i] - 1, strides[i]), &span)) return UINT64_MAX;
  }
  return span;
}

Shape row_major(const Shape& shape) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), uint64_t{1}, times);
  return strides;
}

size_t widest(const Shape& shape, const Shape& strides) {
  const auto reach = [&](size_t i) { return std::pair(times(shape[i] - 1, strides[i]), shape[i]); };
  size_t found = 0;
  for (size_t i = 1; i < shape.size(); ++i) {
    if (reach(i) > reach(found)) found = i;
  }
  return found;
}

Status BoxReader::gather(const Copy& copy, uint64_t offset, Shape& shape, uint8_t* to) {
  const uint64_t span = span_of(shape, copy.from_strides) * copy.item_size;
  if (span <=
      std::clamp(kMostWaste * count_of(shape) * copy.item_size, kSmallSpanBytes, kMaxSpanBytes)) {
    const MutableBytes all = span_.resize(span).first(span);
    TRY(copy.file.read(offset, all));
    copy_items(all.data(), copy.from_strides.data(), to, copy.to_strides.data(), shape,
               copy.item_size);
    return {};
  }
  const size_t cut = widest(shape, copy.from_strides);
  const uint64_t length = shape[cut];
  const uint64_t skipped = length / 2 * copy.item_size;
  shape[cut] = length / 2;
  TRY(gather(copy, offset, shape, to));
  shape[cut] = length - length / 2;
  TRY(gather(copy, offset + skipped * copy.from_strides[cut], shape,
             to + skipped * copy.to_strides[cut]));
  shape[cut] = length;
  return {};
}

Result<Bytes> BoxReader::read(const Piece& piece, size_t item_size, const Shape& origin,
                              const Shape& shape) {
  auto file = std::ranges::find(open_, piece.source, [](const auto& one) { return one.first; });
  if (file == open_.end()) {
    if (open_.size() == kMostOpen) open_.erase(open_.begin());
    file = open_.emplace(open_.end(), piece.source, TRY(sources_[piece.source].open()));
  }
  uint64_t offset = piece.offset;
  for (size_t i = 0; i < shape.size(); ++i)
    offset += (origin[i] - piece.origin[i]) * piece.strides[i] * item_size;
  const uint64_t size = count_of(shape) * item_size;
  const MutableBytes items = items_.resize(size).first(size);
  const Copy copy{*file->second, item_size, piece.strides, row_major(shape)};
  Shape left = shape;
  TRY(is_row_major(shape, piece.strides, copy.to_strides)
          ? copy.file.read(offset, items)
          : gather(copy, offset, left, items.data()));
  return items;
}

}  // namespace ckptfs::tensors
