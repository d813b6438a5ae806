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
  if (!recorded_) contents_.hurry(id());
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
  Extents dropped;  // After the lock is released: it lets go of pins.
  Lock lock(mutex_);
  dropped = std::move(unrecorded_);
  recorded_ = true;
}

}  // namespace ckptfs::store
