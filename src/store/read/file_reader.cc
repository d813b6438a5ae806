#include "ckptfs/store/file_reader.h"

#include <algorithm>

#include "store/model/stored_content.h"

namespace ckptfs::store {
namespace {

// Two holes count as the same.
bool is_same_slice(const Extent& a, const Extent& b) {
  if (a.chunk() == nullptr || b.chunk() == nullptr || a.skip != b.skip) return false;
  if (!*a.chunk() || !*b.chunk()) return *a.chunk() == *b.chunk();
  const Result<Chunk::Location> first = (*a.chunk())->wait_for_location();
  const Result<Chunk::Location> second = (*b.chunk())->wait_for_location();
  return first && second && first->digest == second->digest;
}

Result<std::vector<Extent>> slices_of(const Extent& page) {
  std::vector<Extent> slices = TRY(StoredContent::expand(page));
  if (slices.empty()) return fail(Errc::corrupt, "a page ends in a hole");
  return slices;
}

// The rest of the slice at `offset`, or of the hole there as a null chunk.
Result<Extent> piece_at(const FileReader& file, uint64_t offset) {
  const auto hole_until = [&](uint64_t end) { return Extent{offset, end - offset, 0, ChunkPtr()}; };
  const ExtentView next = file.extents(offset, UINT64_MAX, 1);
  if (next.extents.empty()) return hole_until(next.end);
  Extent extent = next.extents.front();
  if (extent.page() != nullptr) extent = TRY(slices_of(extent)).front();
  return extent.offset > offset ? hole_until(extent.offset) : extent;
}

// The first run of data from `from` on. It has no holes, but more data may follow at once.
Result<std::optional<Extent>> solid_extent_from(const FileReader& file, uint64_t from) {
  const ExtentView next = file.extents(from, UINT64_MAX, 1);
  if (next.extents.empty()) return std::nullopt;
  Extent extent = next.extents.front();
  const PagePtr* page = extent.page();
  if (page == nullptr || (*page)->data_bytes() == (*page)->size()) return extent;
  const std::vector<Extent> slices = TRY(slices_of(extent));
  extent = slices.front();
  for (const Extent& slice : slices) {
    if (slice.offset == extent.end()) extent.length += slice.length;
  }
  return extent;
}

}  // namespace

Result<uint64_t> end_of_piece(const FileReader& file, uint64_t offset) {
  return TRY(piece_at(file, offset)).end();
}

Result<std::optional<uint64_t>> next_data(const FileReader& file, uint64_t from) {
  const std::optional<Extent> extent = TRY(solid_extent_from(file, from));
  return extent ? std::optional(extent->offset) : std::nullopt;
}

Result<uint64_t> next_hole(const FileReader& file, uint64_t from) {
  while (true) {
    const std::optional<Extent> extent = TRY(solid_extent_from(file, from));
    if (!extent || extent->offset > from) return from;
    from = extent->end();
  }
}

Result<bool> have_same_bytes(FileReader& file, uint64_t offset, FileReader& other,
                             uint64_t other_offset, uint64_t length) {
  for (uint64_t done = 0, step = 0; done < length; done += step) {
    const Extent ours = TRY(piece_at(file, offset + done));
    const Extent theirs = TRY(piece_at(other, other_offset + done));
    step = std::min({ours.length, theirs.length, length - done});
    if (step == 0) return false;
    if (is_same_slice(ours, theirs)) continue;
    step = std::min(step, kMiB);
    const std::string our_bytes = joined(TRY(file.read(ours.offset, step)));
    if (our_bytes != joined(TRY(other.read(theirs.offset, step)))) return false;
  }
  return true;
}

}  // namespace ckptfs::store
