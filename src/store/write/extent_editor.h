#pragma once

#include "cutter.h"
#include "store/model/contents.h"
#include "write_buffer.h"

namespace ckptfs::store {

// The changing extents of an open file. Written bytes lie in blocks of the write buffer, in the
// order written, and are never changed there; they go to the workers as soon as their cuts are
// known. Not thread-safe.
class ExtentEditor {
 public:
  // This much at the end of a file stays in its content's record, not in a chunk.
  static constexpr size_t kMaxInlineSize = 4 * kKiB;

  ExtentEditor(Ingest& ingest, Contents& contents, uint64_t size, ExtentMap extents);

  uint64_t size() const { return size_; }
  const ExtentMap& extents() const { return extents_; }
  Layout layout() const;

  // The new blocks that write() needs.
  size_t blocks_for(size_t length) const;
  Status write(uint64_t offset, Bytes bytes, std::vector<BlockPool::Block>& blocks);

  // Replaces [from, to) by these extents, and holes between them. Does not change the size.
  Status replace(uint64_t from, uint64_t to, std::vector<Extent> extents);
  Status resize(uint64_t size);

  // Cuts whatever is in the write buffer, complete or not.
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

  std::optional<uint64_t> written_in_order_;  // From offset 0 to here, and nothing else.
  BlockPool::Block block_;
  size_t block_room_ = 0;
  uint64_t last_cut_end_ = 0;
  uint64_t bytes_since_cutting_ = 0;
  size_t extents_after_paging_ = 0;
};

}  // namespace ckptfs::store
