#include "buffered_writer.h"

#include "ckptfs/store/scan.h"
#include "extent_editor.h"
#include "store/model/paging.h"
#include "store/read/extent_reader.h"

namespace ckptfs::store {
namespace {

Status check_end(uint64_t offset, uint64_t length) {
  if (offset <= kMaxFileSize && length <= kMaxFileSize - offset) return {};
  return fail(Errc::file_too_large, "a file holds at most {} bytes", kMaxFileSize);
}

Result<ExtentMap> extents_of(const ContentPtr& content) {
  return content ? *TRY(content->extents()) : ExtentMap();
}

// Copies clipped extents, shifted so that `from` lands at `to`. Partial pages are expanded.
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

Status lay_over(ExtentMap& base, const ExtentMap& own, const Overlay& overlay) {
  const auto clear = [&](uint64_t from, uint64_t to) -> Status {
    if (from >= to) return {};
    TRY(open_page_at(base, from));
    TRY(open_page_at(base, to));
    base.erase(from, to);
    return {};
  };
  TRY(clear(overlay.hole.from, overlay.hole.to));
  for (const auto& [from, to, target] : overlay.moves) {
    TRY(clear(target, target + to - from));
    for (Extent& extent : TRY(moved(own.clipped(from, to), from, target)))
      base.insert(std::move(extent));
  }
  return clear(overlay.size, kMaxFileSize);
}

// An ExtentEditor behind a lock. The lock is not held while waiting for memory or reading chunks.
class BufferedWriter final : public FileWriter, public WriteBuffer::Holder {
 public:
  BufferedWriter(const FileServices& services, WriteObserver& observer, uint64_t size,
                 ExtentMap extents)
      : buffer_(services.buffer),
        health_(services.health),
        load_(services.load),
        observer_(observer),
        reader_(*this, services.cache, services.load),
        editor_(services.ingest, services.contents, services.headers, size, std::move(extents)) {}

  ~BufferedWriter() override {
    if (registration_) buffer_.unregister_holder(*registration_);
  }

  void register_with_buffer(const std::shared_ptr<BufferedWriter>& self) {
    registration_ = buffer_.register_holder(self);
  }

  uint64_t size() const override {
    Lock lock(mutex_);
    return editor_.size();
  }

  uint64_t data_bytes() const override {
    Lock lock(mutex_);
    return editor_.extents().data_bytes();
  }

  Layout layout() const override {
    Lock lock(mutex_);
    return editor_.layout();
  }

  Status scan_again() override {
    formats::Scanner scanner = TRY(scan(*this));
    Lock lock(mutex_);
    editor_.go_on_with(std::move(scanner));
    return {};
  }

  Result<std::vector<SharedBytes>> read(uint64_t offset, size_t length) override {
    return reader_.read(offset, length);
  }

  ExtentView extents(uint64_t offset, uint64_t length, size_t limit) const override {
    Lock lock(mutex_);
    return editor_.extents().view(editor_.size(), offset, length, limit);
  }

  Status write(std::optional<uint64_t> place, Bytes bytes) override {
    CHECK(bytes.size() <= kMaxWriteSize);
    TRY(health_.check());
    if (bytes.empty()) return {};
    load_.note_write(bytes.size());
    std::vector<BlockPool::Block> blocks;
    while (true) {
      size_t needed = 0;
      {
        Lock lock(mutex_);
        const uint64_t offset = place.value_or(editor_.size());
        TRY(check_end(offset, bytes.size()));
        needed = editor_.blocks_for(bytes.size());
        if (needed <= blocks.size()) {
          TRY(observer_.before_write(offset, offset + bytes.size(), !place));
          TRY(editor_.write(offset, bytes, blocks));
          observer_.wrote(place, bytes);
          return {};
        }
      }
      blocks.clear();  // Holding blocks while waiting for more could deadlock.
      blocks = TRY(buffer_.take(needed));
    }
  }

  Status resize(uint64_t size) override {
    TRY(check_end(size, 0));
    TRY(health_.check());
    Lock lock(mutex_);
    observer_.before_resize(editor_.size(), size);
    return resize_locked(size);
  }

  Status grow_to(uint64_t size) override {
    TRY(check_end(size, 0));
    TRY(health_.check());
    Lock lock(mutex_);
    observer_.before_resize(0, size);
    return resize_locked(std::max(size, editor_.size()));
  }

  Status punch_hole(uint64_t offset, uint64_t length) override {
    TRY(check_end(offset, length));
    TRY(health_.check());
    Lock lock(mutex_);
    TRY(observer_.before_write(offset, std::min(offset + length, editor_.size()), false));
    observer_.rearranged();
    return editor_.replace(offset, offset + length, {});
  }

  Result<uint64_t> splice(const FileReader& source, uint64_t source_offset, uint64_t offset,
                          uint64_t length) override {
    TRY(buffer_.ensure_space(0));
    TRY(health_.check());
    const auto [extents, end] = source.extents(source_offset, length, SIZE_MAX);
    if (source_offset >= end) return 0;
    length = end - source_offset;
    TRY(check_end(offset, length));

    std::vector<Extent> copies = TRY(moved(extents, source_offset, offset));
    Lock lock(mutex_);
    TRY(observer_.before_write(offset, offset + length, false));
    observer_.rearranged();
    TRY(editor_.replace(offset, offset + length, std::move(copies)));
    TRY(editor_.resize(std::max(editor_.size(), offset + length)));
    return length;
  }

  Status fill(const FileReader& source) override {
    TRY(splice(source, 0, 0, source.size()));
    TRY(scan_again());
    Lock lock(mutex_);
    editor_.count_as_written_in_order();
    return {};
  }

  Status reset(const ContentPtr& content, const Plan& plan) override {
    ExtentMap merged = TRY(extents_of(content));
    Lock lock(mutex_);
    return plan(editor_.size(), [&](const Overlay& overlay) REQUIRES(mutex_) -> Status {
      TRY(lay_over(merged, editor_.extents(), overlay));
      TRY(editor_.replace(0, kMaxFileSize, merged.clipped(0, kMaxFileSize)));
      return editor_.resize(overlay.size);
    });
  }

  Result<ContentPtr> seal() override {
    Lock lock(mutex_);
    observer_.before_seal(editor_.size());
    return editor_.seal();
  }

  void give_up_blocks() override {
    Lock lock(mutex_);
    editor_.cut_all();
  }

 private:
  Status resize_locked(uint64_t size) REQUIRES(mutex_) {
    TRY(editor_.resize(size));
    observer_.resized(size);
    return {};
  }

  WriteBuffer& buffer_;
  Health& health_;
  LoadGauge& load_;
  WriteObserver& observer_;
  std::optional<WriteBuffer::Registration> registration_;
  ExtentReader reader_;
  mutable Mutex mutex_;
  ExtentEditor editor_ GUARDED_BY(mutex_);
};

}  // namespace

Result<std::shared_ptr<FileWriter>> make_writer(const FileServices& services,
                                                const ContentPtr& base, WriteObserver& observer) {
  auto writer =
      std::make_shared<BufferedWriter>(services, observer, size_of(base), TRY(extents_of(base)));
  writer->register_with_buffer(writer);
  return writer;
}

}  // namespace ckptfs::store
