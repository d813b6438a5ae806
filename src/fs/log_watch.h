#pragma once

#include "ckptfs/store/store.h"

namespace ckptfs::fs {

// How an open file has been changed, as far as that tells a log from a checkpoint. A log has no
// known layout, replaced nothing but text, and grows slowly, at its end only.
struct Growth {
  // More than this between two looks is not slow.
  static constexpr uint64_t kMaxLogBytes = kMiB;

  store::ContentPtr replaced;  // What truncation took away, until the new bytes are finished.
  bool at_end_only = true;
  bool was_fast = false;
  bool seen_before = false;  // It had uncommitted bytes at the last look too.
  uint64_t recent_bytes = 0;
};

// Reads the start of the file and of what it replaced.
bool is_log(const Growth& growth, store::Draft& draft, store::Store& store);

}  // namespace ckptfs::fs
