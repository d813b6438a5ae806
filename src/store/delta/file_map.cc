#include "file_map.h"

#include <algorithm>

#include "ckptfs/store/scan.h"
#include "store/read/extent_reader.h"

namespace ckptfs::store {
Result<FileMap> FileMap::of(ChunkCache& cache, LoadGauge& load, const SavedFile& file) {
  FileMap map{.content = file.content};
  TRY(for_each_slice(file.content, [&](const Digest& digest, const Extent& slice) -> Status {
    if (map.slices.size() == kMaxSlices) return {};
    map.slices.push_back({slice.offset, static_cast<uint32_t>(slice.length),
                          static_cast<uint32_t>(slice.skip), digest});
    return {};
  }));
  map.bytes = TRY(read_content(file.content, cache, load));
  map.tensors = file.tensors ? *file.tensors : TRY(scan(*map.bytes)).tensors();
  const uint64_t size = file.content->size();
  std::erase_if(map.tensors, [&](const formats::Tensor& tensor) { return tensor.offset >= size; });
  for (formats::Tensor& tensor : map.tensors) {
    tensor.size = std::min(tensor.size, size - tensor.offset);
  }
  return map;
}

std::span<const FileMap::Slice> FileMap::from(uint64_t offset) const {
  const auto ends_before = [&](const Slice& slice) { return slice.end() <= offset; };
  return {std::ranges::partition_point(slices, ends_before), slices.end()};
}

}  // namespace ckptfs::store
