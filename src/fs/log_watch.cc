#include "log_watch.h"

#include <algorithm>

namespace ckptfs::fs {
namespace {

constexpr size_t kSampleSize = 512;

bool starts_as_text(store::Draft& draft) {
  const auto is_binary = [](uint8_t byte) { return byte < '\a' || (byte > '\r' && byte < '\x1b'); };
  const auto sample = draft.read(0, kSampleSize);
  return sample && std::none_of(sample->begin(), sample->end(), [&](const SharedBytes& part) {
           return std::any_of(part.bytes.begin(), part.bytes.end(), is_binary);
         });
}

}  // namespace

bool is_log(const Growth& growth, store::Draft& draft, store::Store& store) {
  if (!growth.at_end_only || growth.recent_bytes > Growth::kMaxLogBytes) return false;
  if (draft.has_known_layout()) return false;
  // Binary data that came fast and then paused is a save that has stalled.
  if (growth.was_fast && !starts_as_text(draft)) return false;
  if (!growth.replaced) return true;
  const auto replaced = store.draft(growth.replaced);
  return replaced && starts_as_text(**replaced);
}

}  // namespace ckptfs::fs
