#pragma once

#include "ckptfs/store/store.h"

namespace ckptfs::fs {

// How an open file has changed, for telling a log from a checkpoint. A log has no known layout,
// replaced nothing but text, and grows slowly, at its end only.
struct Growth {
  // A file that grows by more than this between two checks is not a log.
  static constexpr uint64_t kMaxLogBytes = kMiB;

  bool had_known_layout = false;  // Or it replaced a file that had one.
  bool replaced_binary = false;
  bool at_end_only = true;
  bool was_fast = false;
  bool seen_before = false;  // It had uncommitted bytes at the last check too.
  bool committed_as_log = false;
  uint64_t recent_bytes = 0;
};

// These may read the start of the file.
bool starts_as_text(store::FileReader& bytes);
bool is_log(const Growth& growth, store::FileWriter& bytes);

}  // namespace ckptfs::fs
