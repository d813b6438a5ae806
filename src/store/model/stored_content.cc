#include "stored_content.h"

#include "contents.h"

namespace ckptfs::store {

StoredContent::StoredContent(Contents& contents, const Summary& summary, Pin pin,
                             Extents unrecorded)
    : contents_(contents),
      summary_(summary),
      pin_(std::move(pin)),
      recorded_(unrecorded == nullptr),
      unrecorded_(std::move(unrecorded)) {}

Status StoredContent::wait() { return recorded_ ? Status() : contents_.wait_for(id()); }

void StoredContent::hurry() {
  if (!recorded_) contents_.hurry(*this);
}

Status StoredContent::keep() { return recorded_ || spooled_ ? Status() : contents_.keep(*this); }

void StoredContent::mark_spooled(std::vector<kv::Spool::Hold> holds) {
  Lock lock(mutex_);
  // Two callers may have spooled it at once. The later record counts, and either may be that.
  if (!recorded_) holds_.insert(holds_.end(), holds.begin(), holds.end());
  spooled_ = true;
}

Result<StoredContent::Extents> StoredContent::extents() {
  {
    Lock lock(mutex_);
    if (unrecorded_) return unrecorded_;
    if (Extents held = loaded_.lock()) return held;
  }
  Extents loaded = TRY(contents_.load_extents(id()));
  Lock lock(mutex_);
  loaded_ = loaded;
  return loaded;
}

Result<std::vector<Extent>> StoredContent::expand(const Extent& extent) {
  const Extents inner = TRY((*extent.page())->extents());
  std::vector<Extent> slices = inner->clipped(extent.skip, extent.skip + extent.length);
  for (Extent& slice : slices) {
    if (slice.chunk() == nullptr) return fail(Errc::corrupt, "a page holds more than chunks");
    slice.offset = slice.offset - extent.skip + extent.offset;
  }
  return slices;
}

void StoredContent::mark_recorded() {
  Extents dropped;  // Destroyed after unlocking, since that releases pins.
  std::vector<kv::Spool::Hold> holds;
  Lock lock(mutex_);
  dropped = std::move(unrecorded_);
  holds.swap(holds_);
  recorded_ = true;
}

Result<uint64_t> for_each_slice(const ContentPtr& content, const VisitSlice& visit) {
  content->hurry();
  TRY(content->wait());
  uint64_t inline_bytes = 0;
  const StoredContent::Extents extents = TRY(content->extents());
  for (const auto& [offset, extent] : extents->all()) {
    if (extent.in_memory()) {
      inline_bytes += extent.length;
      continue;
    }
    const auto slices = extent.page() ? TRY(StoredContent::expand(extent)) : std::vector{extent};
    for (const Extent& slice : slices) {
      const Digest digest = TRY((*slice.chunk())->wait_for_location()).digest;
      TRY(visit(digest, slice));
    }
  }
  return inline_bytes;
}

}  // namespace ckptfs::store
