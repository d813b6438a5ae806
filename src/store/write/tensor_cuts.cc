#include "tensor_cuts.h"

#include <algorithm>

#include "store/model/records.h"

namespace ckptfs::store {
namespace {

// Smaller tensors share a chunk with their neighbours and the headers between.
constexpr uint64_t kMinTensorSize = 32 * kKiB;
constexpr uint64_t kGroupSize = 256 * kKiB;

Cut cut_inside(const formats::Tensor& tensor, uint64_t from) {
  const uint64_t done = from - tensor.offset;
  const uint64_t step_end = round_down(done, kMaxChunkSize) + kMaxChunkSize;
  const bool aligned = tensor.element.width != 0 && done % tensor.element.width == 0;
  return {tensor.offset + std::min(step_end, tensor.size), aligned ? tensor.element : Element{}};
}

}  // namespace

Cut cut_by_tensors(std::span<const formats::Tensor> tensors, uint64_t from) {
  const auto first = std::ranges::partition_point(tensors, [&](const formats::Tensor& tensor) {
    return tensor.offset <= from && from - tensor.offset >= tensor.size;
  });
  const uint64_t limit = from + kMaxChunkSize;
  for (auto tensor = first; tensor != tensors.end() && tensor->offset < limit; ++tensor) {
    const bool large = tensor->size >= kMinTensorSize;
    if (large && tensor->offset <= from) return cut_inside(*tensor, from);
    if (large || tensor->offset - first->offset >= kGroupSize) {
      return {tensor->offset, {}, tensor == first};
    }
  }
  return {limit, {}, true};
}

}  // namespace ckptfs::store
