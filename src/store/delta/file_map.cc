#include "file_map.h"

#include <algorithm>

#include "ckptfs/formats/bundle.h"
#include "ckptfs/store/scan.h"

namespace ckptfs::store {
namespace {

Result<std::vector<formats::Tensor>> tensors_of(const DraftServices& services,
                                                const SavedFile& file, Draft& bytes) {
  if (!file.index) return TRY(scan(bytes)).tensors();
  if (file.index->size() > formats::kMaxBundleIndexSize) return std::vector<formats::Tensor>();
  const std::shared_ptr<Draft> index = TRY(make_draft(services, file.index));
  return formats::bundle_tensors(bytes_of(joined(TRY(index->read(0, index->size())))), file.shard);
}

}  // namespace

Result<FileMap> FileMap::of(const DraftServices& services, const SavedFile& file) {
  FileMap map{.content = file.content};
  TRY(for_each_slice(file.content, [&](const Digest& digest, const Extent& slice) -> Status {
    if (map.slices.size() == kMaxSlices) return {};
    map.slices.push_back({slice.offset, static_cast<uint32_t>(slice.length),
                          static_cast<uint32_t>(slice.skip), digest});
    return {};
  }));
  map.bytes = TRY(make_draft(services, file.content));
  map.tensors = TRY(tensors_of(services, file, *map.bytes));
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
