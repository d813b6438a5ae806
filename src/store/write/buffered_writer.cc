#include "buffered_writer.h"

#include "changed_ranges.h"
#include "extent_editor.h"
#include "store/model/paging.h"
#include "store/read/extent_reader.h"

namespace ckptfs::store {
namespace {

using Write = ChangedRanges::Write;

Status check_end(uint64_t offset, uint64_t length) {
  if (offset <= kMaxFileSize && length <= kMaxFileSize - offset) return {};
  return fail(Errc::file_too_large, "a file holds at most {} bytes", kMaxFileSize);
}

uint64_t size_of(const ContentPtr& content) { return content ? content->size() : 0; }

Result<ExtentMap> extents_of(const ContentPtr& content) {
  return content ? *TRY(stored(content).extents()) : ExtentMap();
}

// Two holes count as the same.
bool is_same_slice(const Extent& a, const Extent& b) {
  if (a.chunk() == nullptr || b.chunk() == nullptr || a.skip != b.skip) return false;
  if (!*a.chunk() || !*b.chunk()) return *a.chunk() == *b.chunk();
  const Result<Chunk::Location> first = (*a.chunk())->wait_for_location();
  const Result<Chunk::Location> second = (*b.chunk())->wait_for_location();
  return first && second && first->digest == second->digest;
}

// Clipped extents, fit to be put in a file with `from` at `to`.
Result<std::vector<Extent>> moved(const std::vector<Extent>& extents, uint64_t from, uint64_t to) {
  std::vector<Extent> copies;
  for (const Extent& extent : extents) {
    const bool part_of_page = extent.page() != nullptr && extent.length < (*extent.page())->size();
    for (Extent& copy : part_of_page ? TRY(StoredContent::expand(extent)) : std::vector{extent}) {
      copy.offset = copy.offset - from + to;
      copies.push_back(std::move(copy));
    }
  }
  return copies;
}

// An ExtentEditor under a lock, which is held neither while waiting for memory nor while reading
// chunks.
class BufferedDraft final : public Draft, public WriteBuffer::Holder {
 public:
  BufferedDraft(const DraftServices& services, uint64_t size, ExtentMap extents)
      : buffer_(services.buffer),
        health_(services.health),
        traffic_(services.traffic),
        reader_(services.cache),
        editor_(services.ingest, services.contents, size, std::move(extents)),
        changes_(services.shared, size) {}

  ~BufferedDraft() override {
    if (registration_) buffer_.withdraw(*registration_);
  }

  void enrol(const std::shared_ptr<BufferedDraft>& self) { registration_ = buffer_.enrol(self); }

  uint64_t size() const override {
    Lock lock(mutex_);
    return editor_.size();
  }

  uint64_t data_bytes() const override {
    Lock lock(mutex_);
    return editor_.extents().data_bytes();
  }

  Verdict verdict() const override {
    Lock lock(mutex_);
    return editor_.verdict();
  }

  Result<std::vector<SharedBytes>> read(uint64_t offset, size_t length) override {
    const auto [extents, end] = view(offset, length);
    if (offset >= end) return std::vector<SharedBytes>();
    traffic_.read += end - offset;
    return reader_.read(extents, offset, end,
                        [this](uint64_t from, uint64_t to) { return view(from, to - from).first; });
  }

  Result<uint64_t> end_of_piece(uint64_t offset) override { return TRY(piece_at(offset)).end(); }

  Result<bool> equals(uint64_t offset, Draft& other, uint64_t other_offset,
                      uint64_t length) override {
    for (uint64_t done = 0, step = 0; done < length; done += step) {
      const Extent ours = TRY(piece_at(offset + done));
      const Extent theirs = TRY(static_cast<BufferedDraft&>(other).piece_at(other_offset + done));
      step = std::min({ours.length, theirs.length, length - done});
      if (step == 0) return false;
      if (is_same_slice(ours, theirs)) continue;
      step = std::min(step, kMiB);
      const std::string our_bytes = joined(TRY(read(ours.offset, step)));
      if (our_bytes != joined(TRY(other.read(theirs.offset, step)))) return false;
    }
    return true;
  }

  Result<std::optional<uint64_t>> next_data(uint64_t from) override {
    const std::optional<Extent> extent = TRY(solid_extent_from(from));
    return extent ? std::optional(extent->offset) : std::nullopt;
  }

  Result<uint64_t> next_hole(uint64_t from) override {
    while (true) {
      const std::optional<Extent> extent = TRY(solid_extent_from(from));
      if (!extent || extent->offset > from) return from;
      from = extent->end();
    }
  }

  Status write(uint64_t offset, Bytes bytes) override { return write_at(offset, bytes); }
  Status append(Bytes bytes) override { return write_at(std::nullopt, bytes); }

  Status resize(uint64_t size) override {
    TRY(check_end(size, 0));
    TRY(health_.check());
    Lock lock(mutex_);
    changes_.note_resize(editor_.size(), size);
    return editor_.resize(size);
  }

  Status grow_to(uint64_t size) override {
    TRY(check_end(size, 0));
    TRY(health_.check());
    Lock lock(mutex_);
    changes_.note_resize(0, size);
    return editor_.resize(std::max(size, editor_.size()));
  }

  Status punch_hole(uint64_t offset, uint64_t length) override {
    TRY(check_end(offset, length));
    TRY(health_.check());
    Lock lock(mutex_);
    TRY(changes_.note_write(offset, std::min(offset + length, editor_.size())));
    return editor_.replace(offset, offset + length, {});
  }

  Result<uint64_t> copy_from(Draft& source, uint64_t source_offset, uint64_t offset,
                             uint64_t length) override {
    TRY(buffer_.ensure_space(0));
    TRY(health_.check());
    const auto [extents, end] = static_cast<BufferedDraft&>(source).view(source_offset, length);
    if (source_offset >= end) return 0;
    length = end - source_offset;
    TRY(check_end(offset, length));

    std::vector<Extent> copies = TRY(moved(extents, source_offset, offset));
    Lock lock(mutex_);
    TRY(changes_.note_write(offset, offset + length));
    TRY(editor_.replace(offset, offset + length, std::move(copies)));
    TRY(editor_.resize(std::max(editor_.size(), offset + length)));
    return length;
  }

  Status reset(const ContentPtr& content) override {
    const ExtentMap extents = TRY(extents_of(content));
    Lock lock(mutex_);
    TRY(editor_.replace(0, kMaxFileSize, extents.clipped(0, kMaxFileSize)));
    changes_.start_over(size_of(content));
    return editor_.resize(size_of(content));
  }

  // Worked out on a copy, so that a failure leaves the draft as it was.
  Status rebase(const ContentPtr& content) override {
    ExtentMap merged = TRY(extents_of(content));
    Lock lock(mutex_);
    ChangedRanges changes = changes_;
    const ChangedRanges::Merge merge = changes.rebase(size_of(content), editor_.size());
    const auto clear = [&](uint64_t from, uint64_t to) -> Status {
      if (from >= to) return {};
      TRY(open_page_at(merged, from));
      TRY(open_page_at(merged, to));
      merged.erase(from, to);
      return {};
    };
    TRY(clear(merge.cut.from, merge.cut.to));
    for (const auto& [from, to, target] : merge.kept) {
      TRY(clear(target, target + to - from));
      for (Extent& own : TRY(moved(editor_.extents().clipped(from, to), from, target))) {
        merged.insert(std::move(own));
      }
    }
    TRY(clear(merge.size, kMaxFileSize));
    TRY(editor_.replace(0, kMaxFileSize, merged.clipped(0, kMaxFileSize)));
    changes_ = std::move(changes);
    return editor_.resize(merge.size);
  }

  bool only_appended() const override {
    Lock lock(mutex_);
    return changes_.only_appended();
  }

  void settle() override {
    Lock lock(mutex_);
    changes_.settle();
  }

  Result<ContentPtr> seal() override {
    Lock lock(mutex_);
    changes_.note_seal(editor_.size());
    return editor_.seal();
  }

  void give_up_blocks() override {
    Lock lock(mutex_);
    editor_.cut_all();
  }

 private:
  Status write_at(std::optional<uint64_t> place, Bytes bytes) {
    CHECK(bytes.size() <= kMaxWriteSize);
    TRY(health_.check());
    if (bytes.empty()) return {};
    traffic_.written += bytes.size();
    std::vector<BlockPool::Block> blocks;
    while (true) {
      size_t needed = 0;
      {
        Lock lock(mutex_);
        const uint64_t offset = place.value_or(editor_.size());
        TRY(check_end(offset, bytes.size()));
        needed = editor_.blocks_for(bytes.size());
        if (needed <= blocks.size()) {
          TRY(changes_.note_write(offset, offset + bytes.size(),
                                  place ? Write::placed : Write::appended));
          return editor_.write(offset, bytes, blocks);
        }
      }
      blocks.clear();  // Holding some while waiting for more could deadlock.
      blocks = TRY(buffer_.take(needed));
    }
  }

  // The extents of a range, and where it ends once cut at the end of the file.
  std::pair<std::vector<Extent>, uint64_t> view(uint64_t offset, uint64_t length) const {
    Lock lock(mutex_);
    if (offset >= editor_.size()) return {{}, offset};
    const uint64_t end = offset + std::min(length, editor_.size() - offset);
    return {editor_.extents().clipped(offset, end), end};
  }

  // The rest of the slice at `offset`, or of the hole there as a null chunk.
  Result<Extent> piece_at(uint64_t offset) const {
    const auto hole_until = [&](uint64_t end) {
      return Extent{offset, end - std::min(end, offset), 0, ChunkPtr()};
    };
    Extent extent;
    {
      Lock lock(mutex_);
      const Extent* found = editor_.extents().at_or_after(offset);
      if (found == nullptr) return hole_until(editor_.size());
      extent = found->clipped(offset, UINT64_MAX);
    }
    if (extent.page() != nullptr) {
      const std::vector<Extent> slices = TRY(StoredContent::expand(extent));
      if (slices.empty()) return fail(Errc::corrupt, "a page ends in a hole");
      extent = slices.front();
    }
    return extent.offset > offset ? hole_until(extent.offset) : extent;
  }

  // The first run of data from `from` on. It has no holes, but more data may follow at once.
  Result<std::optional<Extent>> solid_extent_from(uint64_t from) const {
    Extent extent;
    {
      Lock lock(mutex_);
      const Extent* found = editor_.extents().at_or_after(from);
      if (found == nullptr) return std::nullopt;
      extent = found->clipped(from, UINT64_MAX);
    }
    const PagePtr* page = extent.page();
    if (page == nullptr || (*page)->data_bytes() == (*page)->size()) return extent;
    const std::vector<Extent> slices = TRY(StoredContent::expand(extent));
    if (slices.empty()) return fail(Errc::corrupt, "a page ends in a hole");
    extent = slices.front();
    for (const Extent& slice : slices) {
      if (slice.offset == extent.end()) extent.length += slice.length;
    }
    return extent;
  }

  WriteBuffer& buffer_;
  Health& health_;
  Traffic& traffic_;
  std::optional<WriteBuffer::Registration> registration_;
  ExtentReader reader_;
  mutable Mutex mutex_;
  ExtentEditor editor_ GUARDED_BY(mutex_);
  ChangedRanges changes_ GUARDED_BY(mutex_);
};

}  // namespace

Result<std::shared_ptr<Draft>> make_draft(const DraftServices& services, const ContentPtr& base) {
  auto draft = std::make_shared<BufferedDraft>(services, size_of(base), TRY(extents_of(base)));
  draft->enrol(draft);
  return draft;
}

}  // namespace ckptfs::store
