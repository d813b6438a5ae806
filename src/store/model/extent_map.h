#pragma once

#include <map>
#include <variant>

#include "chunk.h"

namespace ckptfs::store {

class StoredContent;
using PagePtr = std::shared_ptr<StoredContent>;

// A run of a file's bytes: still in memory, a slice of a chunk, or a page of such slices.
struct Extent {
  uint64_t offset = 0;
  uint64_t length = 0;
  uint64_t skip = 0;  // Bytes of the source that come before this run.
  std::variant<SharedBytes, ChunkPtr, PagePtr> source;

  static Extent of(uint64_t offset, SharedBytes bytes);

  uint64_t end() const { return offset + length; }
  bool in_memory() const { return std::holds_alternative<SharedBytes>(source); }
  const ChunkPtr* chunk() const { return std::get_if<ChunkPtr>(&source); }
  const PagePtr* page() const { return std::get_if<PagePtr>(&source); }
  SharedBytes memory() const { return std::get<SharedBytes>(source).slice(skip, length); }

  // The part of this extent within [from, to). The two must overlap.
  Extent clipped(uint64_t from, uint64_t to) const;
};

// A file's extents clipped to a range, and the range's end clipped to the file's size.
struct ExtentView {
  std::vector<Extent> extents;
  uint64_t end = 0;
};

// Disjoint extents by offset. A page in the map is always whole. Not thread-safe.
class ExtentMap {
 public:
  using Extents = std::map<uint64_t, Extent>;

  // The range must be free. Merges with the previous extent if both are contiguous in memory.
  void insert(Extent extent);

  // The range must not end inside a page.
  void erase(uint64_t from, uint64_t to);

  // The first extent that ends after `offset`, or null.
  const Extent* at_or_after(uint64_t offset) const;

  std::vector<Extent> clipped(uint64_t from, uint64_t to, size_t limit = SIZE_MAX) const;
  // See FileReader::extents().
  ExtentView view(uint64_t file_size, uint64_t offset, uint64_t length, size_t limit) const;

  // The bounds of the contiguous in-memory run around `offset`, which must be in memory.
  std::pair<uint64_t, uint64_t> memory_run(uint64_t offset) const;

  const Extents& all() const { return extents_; }
  uint64_t data_bytes() const { return data_bytes_; }
  size_t memory_extents() const { return memory_extents_; }

 private:
  Extents::const_iterator first_after(uint64_t offset) const;

  Extents extents_;
  uint64_t data_bytes_ = 0;
  size_t memory_extents_ = 0;
};

}  // namespace ckptfs::store
