#pragma once

#include "cutter.h"
#include "store/model/contents.h"
#include "write_buffer.h"

namespace ckptfs::store {

// The mutable extents of an open file. Written bytes are appended to blocks of the write buffer and
// never changed there; they go to the ingest workers as soon as their chunk boundaries are known.
// Not thread-safe.
class ExtentEditor {
 public:
  // A file's tail of up to this size is stored in its content's record, not in a chunk.
  static constexpr size_t kMaxInlineSize = 4 * kKiB;

  ExtentEditor(Ingest& ingest, Contents& contents, HeaderBudget& headers, uint64_t size,
               ExtentMap extents);

  uint64_t size() const { return size_; }
  const ExtentMap& extents() const { return extents_; }
  Layout layout() const;
  void go_on_with(formats::Scanner scanner) { cutter_.restart(std::move(scanner)); }
  void count_as_written_in_order() { written_in_order_ = size_; }

  // How many new blocks a write() of `length` bytes needs.
  size_t blocks_for(size_t length) const;
  Status write(uint64_t offset, Bytes bytes, std::vector<BlockPool::Block>& blocks);

  // Replaces [from, to) by these extents, and holes between them. Does not change the size.
  Status replace(uint64_t from, uint64_t to, std::vector<Extent> extents);
  Status resize(uint64_t size);

  // Turns all of this file's buffered bytes into chunks, without waiting for natural boundaries.
  void cut_all();

  Result<ContentPtr> seal();

 private:
  Status clear(uint64_t from, uint64_t to);
  void note_write_at_start(Bytes bytes);
  void cut_around(uint64_t offset);
  void cut(uint64_t from, uint64_t to, bool force);
  Status keep_bounded();

  Ingest& ingest_;
  Contents& contents_;
  uint64_t size_;
  ExtentMap extents_;
  Cutter cutter_;
  std::string signature_;  // The first bytes of the last write at offset 0.

  std::optional<uint64_t> written_in_order_;  // The end, if only written in order from offset 0.
  BlockPool::Block block_;
  size_t block_room_ = 0;
  uint64_t last_cut_end_ = 0;
  uint64_t bytes_since_cutting_ = 0;
  size_t extents_after_paging_ = 0;
};

}  // namespace ckptfs::store
