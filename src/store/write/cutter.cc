#include "cutter.h"

#include <algorithm>
#include <array>

#include "store/model/records.h"

namespace ckptfs::store {
namespace {

// Content-defined chunks are 256 KiB plus, on average, as much again. Changing these or the table
// is safe, but new files would no longer share chunks with old ones.
constexpr uint64_t kMinContentChunk = 256 * kKiB;
constexpr uint64_t kCutBelow = UINT64_MAX >> 18;
constexpr uint64_t kGearWindow = 64;

constexpr std::array<uint64_t, 256> kGear = [] {
  std::array<uint64_t, 256> table{};
  uint64_t state = 0x636b70746673;
  for (uint64_t& entry : table) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    entry = (state ^ state >> 29) * 0xbf58476d1ce4e5b9U;
    entry ^= entry >> 32;
  }
  return table;
}();

// The first place in (from + kMinContentChunk, to) where the gear hash of the bytes before it is
// small, or else `to`.
uint64_t cut_by_content(const ExtentMap& extents, uint64_t from, uint64_t to) {
  const uint64_t earliest = from + kMinContentChunk;
  uint64_t hash = 0;
  for (const Extent& extent : extents.clipped(earliest - kGearWindow, to)) {
    const Bytes bytes = extent.memory().bytes;
#pragma GCC unroll 8
    for (size_t i = 0; i < bytes.size(); ++i) {
      hash = hash * 2 + kGear[bytes[i]];
      if (hash < kCutBelow && extent.offset + i >= earliest) [[unlikely]] {
        return extent.offset + i + 1;
      }
    }
  }
  return to;
}

}  // namespace

void Cutter::scan(const ExtentMap& extents) {
  while (!scanner_.done()) {
    const uint64_t position = scanner_.position();
    const Extent* extent = extents.at_or_after(position);
    if (extent == nullptr || extent->offset > position || !extent->in_memory()) break;
    scanner_.feed(extent->memory().bytes.subspan(position - extent->offset));
    if (charge()) continue;
    scanner_.give_up();
    charge();
  }
}

// An ordinary file goes on even when those with huge headers have taken it all.
bool Cutter::charge() {
  constexpr uint64_t kAlwaysGranted = 256 * kKiB;
  const uint64_t share = scanner_.memory();
  return budget_.change(std::exchange(share_, share), share) || share <= kAlwaysGranted;
}

std::optional<Cut> Cutter::next(const ExtentMap& extents, uint64_t from, uint64_t to,
                                bool force) const {
  Cut cut = cut_by_tensors(scanner_.tensors(), from);
  if (cut.end > to && !force) return std::nullopt;
  cut.end = std::min(cut.end, to);
  if (cut.is_loose) cut.end = cut_by_content(extents, from, cut.end);
  return cut;
}

}  // namespace ckptfs::store
