#include "recut.h"

#include "store/model/paging.h"
#include "store/read/extent_reader.h"
#include "store/write/tensor_cuts.h"

namespace ckptfs::store {

constexpr uint64_t kBytesPerCheck = 4 * kMiB;

Status recut(const FileServices& services, const FileMap& file,
             const std::function<Status()>& before_each_step) {
  const uint64_t size = file.content->size();
  if (file.content->data_bytes() < size || file.slices.size() == FileMap::kMaxSlices) return {};
  ExtentMap extents;
  bool differs = false;
  for (uint64_t from = 0, length = 0; from < size; from += length) {
    const Cut cut = cut_by_tensors(file.tensors, from);
    length = std::min(cut.end, size) - from;
    const std::span<const FileMap::Slice> later = file.from(from);
    if (!later.empty() && later[0].offset == from && later[0].length == length) {
      extents.insert({from, length, later[0].skip, services.contents.chunk(later[0].digest)});
      continue;
    }
    TRY(before_each_step());
    const Chunk::Parts parts = TRY(file.bytes->read(from, length));
    extents.insert({from, length, 0, TRY(services.ingest.store_now(parts, cut.element))});
    differs = true;
  }
  if (!differs) return {};

  TRY(gather_pages(extents, services.contents));
  const PagePtr twin = TRY(services.contents.make(size, std::move(extents)));
  twin->hurry();
  TRY(twin->wait());
  const auto reread = TRY(read_content(twin, services.cache, services.load));
  for (uint64_t from = 0; from < size; from += kBytesPerCheck) {
    TRY(before_each_step());
    if (TRY(have_same_bytes(*reread, from, *file.bytes, from,
                            std::min(kBytesPerCheck, size - from))))
      continue;
    return fail(Errc::corrupt,
                "content {} does not read the same when cut anew; it is left as it is",
                file.content->id().value);
  }
  return services.contents.exchange(file.content->id(), twin->id());
}

}  // namespace ckptfs::store
