#include "extent_editor.h"

#include "store/model/paging.h"

namespace ckptfs::store {
namespace {

constexpr size_t kBlockSize = WriteBuffer::kBlockSize;

// A run that does not start at a cut may be waiting for an earlier write that it overtook. Past
// this length, it is treated as a separate stream and chunked.
constexpr uint64_t kMaxWaitingRun = 16 * kMiB;

// A write at offset 0 that is this short and repeats the signature only patches a header.
constexpr size_t kMaxHeaderPatch = 4 * kKiB;
constexpr size_t kSignatureSize = 8;

// Bounds on what a file holds in memory, besides its pages.
constexpr size_t kMaxMemoryExtents = 4096;
constexpr size_t kMaxLooseExtents = 4 * kMaxPageExtents;

}  // namespace

ExtentEditor::ExtentEditor(Ingest& ingest, Contents& contents, HeaderBudget& headers, uint64_t size,
                           ExtentMap extents)
    : ingest_(ingest),
      contents_(contents),
      size_(size),
      extents_(std::move(extents)),
      cutter_(headers),
      extents_after_paging_(extents_.all().size()) {
  for (const auto& [offset, extent] : extents_.all()) {
    if (!extent.in_memory()) last_cut_end_ = extent.end();
  }
}

Layout ExtentEditor::layout() const {
  if (cutter_.scanner().format().empty()) return Layout::unknown;
  return written_in_order_ == size_ && cutter_.scanner().whole(size_) ? Layout::whole
                                                                      : Layout::tensors;
}

size_t ExtentEditor::blocks_for(size_t length) const {
  return round_up(length - std::min(length, block_room_), kBlockSize) / kBlockSize;
}

Status ExtentEditor::write(uint64_t offset, Bytes bytes, std::vector<BlockPool::Block>& blocks) {
  TRY(keep_bounded());
  TRY(clear(offset, offset + bytes.size()));
  // In the pool's order, so that a chunk usually lies in one piece and needs no gathering.
  auto next_block = blocks.begin();
  for (size_t done = 0; done < bytes.size();) {
    if (block_room_ == 0) {
      block_ = std::move(*next_block++);
      block_room_ = kBlockSize;
    }
    const size_t length = std::min(block_room_, bytes.size() - done);
    uint8_t* const target = block_.get() + kBlockSize - block_room_;
    copy_past_cache(target, bytes.subspan(done, length));
    extents_.insert(Extent::of(offset + done, {block_, {target, length}}));
    block_room_ -= length;
    done += length;
  }
  size_ = std::max(size_, offset + bytes.size());

  if (offset == 0) note_write_at_start(bytes);
  const bool in_order = offset == 0 || offset == written_in_order_;
  written_in_order_ = in_order ? std::optional(offset + bytes.size()) : std::nullopt;
  cutter_.scan(extents_);
  bytes_since_cutting_ += bytes.size();
  if (bytes_since_cutting_ >= kBlockSize) cut_around(offset);
  if (extents_.memory_extents() > kMaxMemoryExtents) cut_all();
  return {};
}

Status ExtentEditor::replace(uint64_t from, uint64_t to, std::vector<Extent> extents) {
  TRY(keep_bounded());
  TRY(clear(from, to));
  for (Extent& extent : extents) extents_.insert(std::move(extent));
  if (from == 0) cutter_.restart();
  written_in_order_.reset();
  if (extents_.memory_extents() > kMaxMemoryExtents) cut_all();
  return {};
}

Status ExtentEditor::resize(uint64_t size) {
  if (size < size_) TRY(replace(size, size_, {}));
  size_ = size;
  return {};
}

Status ExtentEditor::clear(uint64_t from, uint64_t to) {
  TRY(open_page_at(extents_, from));
  TRY(open_page_at(extents_, to));
  extents_.erase(from, to);
  return {};
}

// np.savez seeks back to patch its first entry's header. Keep the scanner then: a new one could not
// catch up, since the later headers may have left memory. Otherwise restart it, so that layout()
// never relies on overwritten bytes.
void ExtentEditor::note_write_at_start(Bytes bytes) {
  const std::string_view signature = text_of(bytes).substr(0, kSignatureSize);
  const formats::Scanner& scanner = cutter_.scanner();
  const bool mends_header = bytes.size() <= kMaxHeaderPatch && signature == signature_ &&
                            scanner.format().empty() && !scanner.tensors().empty();
  if (!mends_header) cutter_.restart();
  signature_ = signature;
}

void ExtentEditor::cut_around(uint64_t offset) {
  bytes_since_cutting_ = 0;
  const auto [from, to] = extents_.memory_run(offset);
  if (from == 0 || from == last_cut_end_ || to - from >= kMaxWaitingRun) cut(from, to, false);
}

void ExtentEditor::cut(uint64_t from, uint64_t to, bool force) {
  while (from < to) {
    const std::optional<Cut> next = cutter_.next(extents_, from, to, force);
    if (!next) return;
    Chunk::Parts parts;
    for (const Extent& extent : extents_.clipped(from, next->end)) parts.push_back(extent.memory());
    extents_.erase(from, next->end);
    extents_.insert({from, next->end - from, 0, ingest_.submit(std::move(parts), next->element)});
    from = last_cut_end_ = next->end;
  }
}

void ExtentEditor::cut_all() {
  block_.reset();
  block_room_ = 0;
  for (uint64_t position = 0; extents_.memory_extents() > 0;) {
    const Extent* extent = extents_.at_or_after(position);
    if (extent == nullptr) return;
    position = extent->end();
    if (!extent->in_memory()) continue;
    const auto [from, to] = extents_.memory_run(extent->offset);
    position = to;
    if (to < size_ || to - from > kMaxInlineSize || !ingest_.may_inline()) {
      cut(from, to, true);
      continue;
    }
    std::string tail;
    for (const Extent& part : extents_.clipped(from, to)) tail += text_of(part.memory().bytes);
    extents_.erase(from, to);
    extents_.insert(Extent::of(from, SharedBytes::copy_of(bytes_of(tail))));
  }
}

Status ExtentEditor::keep_bounded() {
  const size_t chunked = extents_.all().size() - extents_.memory_extents();
  extents_after_paging_ = std::min(extents_after_paging_, chunked);
  if (chunked < extents_after_paging_ + kMaxLooseExtents) return {};
  TRY(gather_pages(extents_, contents_));
  extents_after_paging_ = extents_.all().size() - extents_.memory_extents();
  return {};
}

Result<ContentPtr> ExtentEditor::seal() {
  cut_all();
  if (size_ == 0) return nullptr;
  TRY(gather_pages(extents_, contents_));
  return TRY(contents_.make(size_, extents_));
}

}  // namespace ckptfs::store
