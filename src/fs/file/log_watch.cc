#include "log_watch.h"

#include "ckptfs/base/cancellation.h"
#include "ckptfs/formats/endings.h"

namespace ckptfs::fs {

bool starts_as_text(store::FileReader& bytes) {
  constexpr size_t kSampleSize = 512;
  const Cancellation::Scope no_downloads(Cancellation::immediate());
  const auto sample = bytes.read(0, kSampleSize);
  return sample && formats::looks_like_text(bytes_of(joined(*sample)));
}

bool is_log(const Growth& growth, store::FileWriter& bytes) {
  if (!growth.at_end_only || growth.recent_bytes > Growth::kMaxLogBytes) return false;
  if (growth.had_known_layout || growth.replaced_binary) return false;
  if (bytes.layout() != store::Layout::unknown) return false;
  // Binary data that came fast and then paused is a save that has stalled.
  return !growth.was_fast || starts_as_text(bytes);
}

}  // namespace ckptfs::fs
