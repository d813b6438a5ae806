#include "extent_reader.h"

#include <algorithm>

namespace ckptfs::store {
namespace {

void append_zeros(uint64_t length, std::vector<SharedBytes>& out) {
  static const std::vector<uint8_t> zeros(256 * kKiB);
  while (length > 0) {
    const size_t part = std::min<uint64_t>(length, zeros.size());
    out.push_back({nullptr, Bytes(zeros).first(part)});
    length -= part;
  }
}

// Appends `length` bytes of the concatenated parts, starting at `skip`.
Status append_slice(const Chunk::Parts& parts, uint64_t skip, uint64_t length,
                    std::vector<SharedBytes>& out) {
  for (const SharedBytes& part : parts) {
    const uint64_t skipped = std::min<uint64_t>(skip, part.bytes.size());
    const uint64_t taken = std::min(length, part.bytes.size() - skipped);
    if (taken > 0) out.push_back(part.slice(skipped, taken));
    skip -= skipped;
    length -= taken;
  }
  if (length > 0) return fail(Errc::corrupt, "a file refers to bytes past the end of a chunk");
  return {};
}

class ContentReader final : public FileReader {
 public:
  ContentReader(ContentPtr content, StoredContent::Extents extents, ChunkCache& cache,
                LoadGauge& load)
      : content_(std::move(content)), extents_(std::move(extents)), reader_(*this, cache, load) {}

  uint64_t size() const override { return size_of(content_); }
  uint64_t data_bytes() const override { return extents_->data_bytes(); }
  Result<std::vector<SharedBytes>> read(uint64_t offset, size_t length) override {
    return reader_.read(offset, length);
  }
  ExtentView extents(uint64_t offset, uint64_t length, size_t limit) const override {
    return extents_->view(size(), offset, length, limit);
  }

 private:
  const ContentPtr content_;
  const StoredContent::Extents extents_;
  ExtentReader reader_;
};

}  // namespace

Result<std::unique_ptr<FileReader>> read_content(const ContentPtr& content, ChunkCache& cache,
                                                 LoadGauge& load) {
  auto extents = content ? TRY(content->extents()) : std::make_shared<const ExtentMap>();
  return std::make_unique<ContentReader>(content, std::move(extents), cache, load);
}

Result<std::vector<SharedBytes>> ExtentReader::read(uint64_t offset, size_t length) {
  const auto [extents, to] = file_.extents(offset, length, SIZE_MAX);
  uint64_t from = offset;
  if (from >= to) return std::vector<SharedBytes>();
  load_.note_read(to - from);
  look_ahead(&ExtentReader::prefetches_, from, to,
             [&](const Chunk::Location& location, uint64_t /*size*/) {
               cache_.loader().prefetch(location.digest);
               return true;
             });
  look_ahead(&ExtentReader::streams_, from, to, std::bind_front(&ChunkCache::prefetch, &cache_));
  std::vector<SharedBytes> out;
  for (const Extent& extent : TRY(without_pages(extents))) {
    append_zeros(extent.offset - from, out);
    if (extent.in_memory()) {
      out.push_back(extent.memory());
    } else {
      TRY(append_chunk(extent, out));
    }
    from = extent.end();
  }
  append_zeros(to - from, out);
  return out;
}

Result<std::vector<Extent>> ExtentReader::without_pages(const std::vector<Extent>& extents) {
  std::vector<Extent> flat;
  for (const Extent& extent : extents) {
    if (extent.page() == nullptr) {
      flat.push_back(extent);
      continue;
    }
    StoredContent::Extents page = TRY((*extent.page())->extents());
    const std::vector<Extent> slices = TRY(StoredContent::expand(extent));
    flat.insert(flat.end(), slices.begin(), slices.end());
    Lock lock(mutex_);
    if (std::find(recent_pages_.begin(), recent_pages_.end(), page) == recent_pages_.end()) {
      page.swap(recent_pages_[next_page_++ % recent_pages_.size()]);
    }
  }
  return flat;
}

Status ExtentReader::append_chunk(const Extent& extent, std::vector<SharedBytes>& out) {
  const auto state = (*extent.chunk())->state();
  if (const auto* parts = std::get_if<Chunk::Parts>(&state)) {
    return append_slice(*parts, extent.skip, extent.length, out);
  }
  const SharedBytes plain = TRY(cache_.get(std::get<Chunk::Location>(state).digest));
  return append_slice({plain}, extent.skip, extent.length, out);
}

void ExtentReader::look_ahead(ReadAhead ExtentReader::* streams, uint64_t from, uint64_t to,
                              const Fetch& fetch) {
  ReadAhead::Plan plan;
  {
    Lock lock(mutex_);
    plan = (this->*streams).on_read(from, to - from);
  }
  if (plan.from >= plan.to) return;
  // Ignore failures: the read that reaches these bytes reports them.
  const auto ahead = without_pages(file_.extents(plan.from, plan.to - plan.from, SIZE_MAX).extents)
                         .value_or(std::vector<Extent>());
  for (const Extent& extent : ahead) {
    if (extent.in_memory()) continue;
    const auto state = (*extent.chunk())->state();
    const auto* place = std::get_if<Chunk::Location>(&state);
    if (place != nullptr && !fetch(*place, extent.skip + extent.length)) {
      Lock lock(mutex_);
      return (this->*streams).stopped_short(plan, extent.offset);
    }
  }
}

}  // namespace ckptfs::store
