#include "paging.h"

namespace ckptfs::store {
namespace {

// Shorter runs are not worth a record of their own.
constexpr size_t kMinPageExtents = 16;

Status make_pages(std::vector<Extent> run, ExtentMap& extents, Contents& contents) {
  const size_t pages = (run.size() + kMaxPageExtents - 1) / kMaxPageExtents;
  for (size_t i = 0; i < pages; ++i) {
    const size_t first = run.size() * i / pages;
    const size_t last = run.size() * (i + 1) / pages - 1;
    const uint64_t offset = run[first].offset;
    const uint64_t length = run[last].end() - offset;
    ExtentMap inner;
    for (size_t at = first; at <= last; ++at) {
      run[at].offset -= offset;
      inner.insert(std::move(run[at]));
    }
    PagePtr page = TRY(contents.make(length, std::move(inner)));
    extents.erase(offset, offset + length);
    extents.insert({offset, length, 0, std::move(page)});
  }
  return {};
}

struct Run {
  std::optional<Extent> small_page_before;
  std::vector<Extent> slices;
};

std::vector<Run> long_runs(const ExtentMap& extents) {
  std::vector<Run> runs(1);
  for (const auto& [offset, extent] : extents.all()) {
    if (extent.chunk() != nullptr) {
      runs.back().slices.push_back(extent);
      continue;
    }
    if (runs.back().slices.size() < kMinPageExtents) runs.pop_back();
    const PagePtr* page = extent.page();
    const bool small = page != nullptr && (*page)->extent_count() < kMaxPageExtents / 2;
    runs.emplace_back();
    if (small) runs.back().small_page_before = extent;
  }
  if (runs.back().slices.size() < kMinPageExtents) runs.pop_back();
  return runs;
}

}  // namespace

Status gather_pages(ExtentMap& extents, Contents& contents) {
  for (Run& run : long_runs(extents)) {
    // Absorb a small preceding page, or a slowly growing file would end up as many small pages.
    if (const std::optional<Extent>& page = run.small_page_before) {
      const std::vector<Extent> earlier = TRY(StoredContent::expand(*page));
      TRY(open_page_at(extents, page->offset + 1));
      run.slices.insert(run.slices.begin(), earlier.begin(), earlier.end());
    }
    TRY(make_pages(std::move(run.slices), extents, contents));
  }
  return {};
}

Status open_page_at(ExtentMap& extents, uint64_t offset) {
  const Extent* extent = extents.at_or_after(offset);
  if (extent == nullptr || extent->page() == nullptr || extent->offset >= offset) return {};
  std::vector<Extent> slices = TRY(StoredContent::expand(*extent));
  extents.erase(extent->offset, extent->end());
  for (Extent& slice : slices) extents.insert(std::move(slice));
  return {};
}

}  // namespace ckptfs::store
