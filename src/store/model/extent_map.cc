#include "extent_map.h"

#include "stored_content.h"

namespace ckptfs::store {
namespace {

uint64_t data_bytes_of(const Extent& extent) {
  return extent.page() != nullptr ? (*extent.page())->data_bytes() : extent.length;
}

bool continues(const Extent& first, const Extent& second) {
  if (!first.in_memory() || !second.in_memory() || first.end() != second.offset) return false;
  const SharedBytes left = first.memory();
  const SharedBytes right = second.memory();
  return left.owner == right.owner && left.bytes.data() + first.length == right.bytes.data();
}

}  // namespace

Extent Extent::of(uint64_t offset, SharedBytes bytes) {
  const uint64_t length = bytes.bytes.size();
  return {offset, length, 0, std::move(bytes)};
}

Extent Extent::clipped(uint64_t from, uint64_t to) const {
  from = std::max(from, offset);
  return {from, std::min(to, end()) - from, skip + (from - offset), source};
}

void ExtentMap::insert(Extent extent) {
  data_bytes_ += data_bytes_of(extent);
  const auto next = extents_.lower_bound(extent.offset);
  CHECK(extent.length > 0 && (next == extents_.end() || next->first >= extent.end()));
  if (next != extents_.begin()) {
    Extent& previous = std::prev(next)->second;
    CHECK(previous.end() <= extent.offset);
    if (continues(previous, extent)) {
      SharedBytes joined = previous.memory();
      joined.bytes = {joined.bytes.data(), previous.length + extent.length};
      previous = Extent::of(previous.offset, std::move(joined));
      return;
    }
  }
  if (extent.in_memory()) ++memory_extents_;
  const uint64_t offset = extent.offset;
  extents_.emplace_hint(next, offset, std::move(extent));
}

void ExtentMap::erase(uint64_t from, uint64_t to) {
  if (from >= to) return;
  for (auto at = first_after(from); at != extents_.end() && at->first < to;) {
    const Extent old = at->second;
    at = extents_.erase(at);
    data_bytes_ -= data_bytes_of(old);
    if (old.in_memory()) --memory_extents_;
    CHECK(old.page() == nullptr || (from <= old.offset && old.end() <= to));
    if (old.offset < from) insert(old.clipped(old.offset, from));
    if (old.end() > to) insert(old.clipped(to, old.end()));
  }
}

const Extent* ExtentMap::at_or_after(uint64_t offset) const {
  const auto at = first_after(offset);
  return at == extents_.end() ? nullptr : &at->second;
}

std::vector<Extent> ExtentMap::clipped(uint64_t from, uint64_t to, size_t limit) const {
  std::vector<Extent> found;
  if (from >= to) return found;
  for (auto at = first_after(from); at != extents_.end() && at->first < to && found.size() < limit;
       ++at) {
    found.push_back(at->second.clipped(from, to));
  }
  return found;
}

ExtentView ExtentMap::view(uint64_t file_size, uint64_t offset, uint64_t length,
                           size_t limit) const {
  if (offset >= file_size) return {{}, offset};
  const uint64_t end = offset + std::min(length, file_size - offset);
  return {clipped(offset, end, limit), end};
}

std::pair<uint64_t, uint64_t> ExtentMap::memory_run(uint64_t offset) const {
  const auto adjoin = [](const Extent& first, const Extent& second) {
    return first.in_memory() && second.in_memory() && first.end() == second.offset;
  };
  auto first = first_after(offset);
  auto last = first;
  while (first != extents_.begin() && adjoin(std::prev(first)->second, first->second)) --first;
  while (std::next(last) != extents_.end() && adjoin(last->second, std::next(last)->second)) ++last;
  return {first->first, last->second.end()};
}

ExtentMap::Extents::const_iterator ExtentMap::first_after(uint64_t offset) const {
  const auto next = extents_.upper_bound(offset);
  if (next != extents_.begin() && std::prev(next)->second.end() > offset) return std::prev(next);
  return next;
}

}  // namespace ckptfs::store
