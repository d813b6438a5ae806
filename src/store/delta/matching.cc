#include "matching.h"

#include <algorithm>
#include <map>
#include <unordered_set>

namespace ckptfs::store {
namespace {

using formats::Tensor;

// For a smaller slice, a delta's tables and records would eat much of the saving.
constexpr uint64_t kMinSliceSize = 4 * kKiB;

struct Anchor {
  uint64_t offset = 0;
  uint64_t length = 0;
  Element element;
  std::optional<uint64_t> new_offset;

  uint64_t end() const { return offset + length; }
};

// Cuts each sketched tensor at its sketches, and places each part by the nearest sketch that
// matches.
std::vector<Anchor> by_sketches(const std::vector<Anchor>& by_names, const FileMap& older,
                                const FileMap& newer) {
  const std::vector<const Sketch*> alike = most_alike(older.sketches, newer.sketches);
  std::vector<Anchor> anchors;
  for (size_t tensor = 0, first = 0, last = 0; tensor < by_names.size(); ++tensor, first = last) {
    const Anchor& whole = by_names[tensor];
    while (last < alike.size() && older.sketches[last].tensor == tensor) ++last;
    if (first == last) anchors.push_back(whole);
    for (size_t part = first; part < last; ++part) {
      const uint64_t begin = part == first ? whole.offset : older.sketches[part].offset;
      const uint64_t end = part + 1 == last ? whole.end() : older.sketches[part + 1].offset;
      anchors.push_back({begin, end - begin, whole.element});
      for (size_t i = first; i < last && (i <= part || !anchors.back().new_offset); ++i) {
        if (alike[i] == nullptr) continue;
        const Tensor& twin = newer.tensors[alike[i]->tensor];
        const uint64_t moved = begin + alike[i]->offset - older.sketches[i].offset;
        if (moved - twin.offset < twin.size) anchors.back().new_offset = moved;
      }
    }
  }
  return anchors;
}

std::vector<Anchor> anchors_of(const FileMap& older, const FileMap& newer) {
  const uint64_t size = older.content->size();
  if (older.tensors.empty() && newer.tensors.empty()) {
    const auto [less, more] = std::minmax({size, newer.content->size()});
    if (more - less > more / 64) return {};
    return {{0, size, {}, 0}};
  }
  std::multimap<std::string_view, const Tensor*> by_name;
  for (const Tensor& tensor : newer.tensors) by_name.emplace(tensor.name, &tensor);
  std::vector<Anchor> anchors;
  for (const Tensor& tensor : older.tensors) {
    const size_t position = anchors.size();
    const Tensor* twin = nullptr;
    if (const auto named = by_name.lower_bound(tensor.name);
        named != by_name.end() && named->first == tensor.name) {
      twin = by_name.extract(named).mapped();
    } else if (position < newer.tensors.size() && newer.tensors[position].size == tensor.size) {
      twin = &newer.tensors[position];
    }
    anchors.push_back({tensor.offset, tensor.size, tensor.element});
    if (twin != nullptr && twin->element == tensor.element)
      anchors.back().new_offset = twin->offset;
  }
  return older.sketches.empty() ? anchors : by_sketches(anchors, older, newer);
}

template <class Run>
uint64_t overlap(const Run& run, uint64_t from, uint64_t to) {
  return std::clamp(run.end(), from, to) - std::clamp(run.offset, from, to);
}

// The run that overlaps [from, to) most, or else the first. No run may end before `from`.
template <class Run>
const Run& fullest(std::span<const Run> runs, uint64_t from, uint64_t to) {
  const Run* best = &runs.front();
  for (const Run& run : runs) {
    if (run.offset >= to) break;
    if (overlap(run, from, to) > overlap(*best, from, to)) best = &run;
  }
  return *best;
}

std::optional<Match> match_slice(const FileMap::Slice& slice, std::span<const Anchor> anchors,
                                 const FileMap& newer) {
  const auto after = std::ranges::partition_point(
      anchors, [&](const Anchor& anchor) { return anchor.end() <= slice.offset; });
  const Anchor& anchor = after == anchors.end()
                             ? anchors.back()
                             : fullest<Anchor>({after, anchors.end()}, slice.offset, slice.end());
  if (!anchor.new_offset) return std::nullopt;
  const auto moved = static_cast<int64_t>(slice.offset + *anchor.new_offset - anchor.offset);
  const uint64_t from = std::max<int64_t>(moved, 0);
  const std::span<const FileMap::Slice> later = newer.from(from);
  if (later.empty()) return std::nullopt;
  const FileMap::Slice& base = fullest(later, from, from + slice.length);

  const uint64_t chunk_start = slice.offset - slice.skip;
  const uint8_t width = overlap(anchor, slice.offset, slice.end()) > 0 ? anchor.element.width : 0;
  const auto phase = static_cast<uint8_t>(width > 0 ? (anchor.offset - chunk_start) % width : 0);
  const int64_t shift = moved - slice.skip - static_cast<int64_t>(base.offset - base.skip);
  return Match{
      slice,
      from,
      width > 0 && (slice.offset - anchor.offset) % width == 0 ? anchor.element : Element(),
      base.digest,
      {shift, width, phase},
      overlap(base, from, from + slice.length) >= slice.length - slice.length / 16};
}

}  // namespace

std::vector<Match> match_chunks(const FileMap& older, const FileMap& newer) {
  std::vector<Match> matches;
  const std::vector<Anchor> anchors = anchors_of(older, newer);
  if (anchors.empty()) return matches;
  std::unordered_set<Digest> taken;
  for (const FileMap::Slice& slice : newer.slices) taken.insert(slice.digest);
  for (const FileMap::Slice& slice : older.slices) {
    if (slice.length < kMinSliceSize || !taken.insert(slice.digest).second) continue;
    if (const auto match = match_slice(slice, anchors, newer)) matches.push_back(*match);
  }
  return matches;
}

}  // namespace ckptfs::store
