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

  // The part that lies in [from, to), which must overlap it.
  Extent clipped(uint64_t from, uint64_t to) const;
};

// Some extents of a file, clipped to a range, and where that ends within the file.
struct ExtentView {
  std::vector<Extent> extents;
  uint64_t end = 0;
};

// Disjoint extents by offset. A page in the map is always whole. Not thread-safe.
class ExtentMap {
 public:
  using Extents = std::map<uint64_t, Extent>;

  // Its range must be empty. Joins the extent before it, if it continues that in memory too.
  void insert(Extent extent);

  // The range must not end inside a page.
  void erase(uint64_t from, uint64_t to);

  // The first extent that ends after `offset`, or null.
  const Extent* at_or_after(uint64_t offset) const;

  std::vector<Extent> clipped(uint64_t from, uint64_t to, size_t limit = SIZE_MAX) const;
  // See FileReader::extents().
  ExtentView view(uint64_t file_size, uint64_t offset, uint64_t length, size_t limit) const;

  // The unbroken bytes in memory around `offset`, which must be one of them.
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
