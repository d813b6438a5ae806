#pragma once

#include "ckptfs/history/history.h"
#include "history/retention/trash.h"

namespace ckptfs::history {

// Keeps the newest superseded save of each series for a day, and others only while the store is
// smaller than its live files would be on a plain disk. Thread-safe.
class Budget {
 public:
  Budget(const Backing& backing, TreePins& pins, Trash& trash, Thinner& thinner, Clock& clock)
      : backing_(backing), pins_(pins), trash_(trash), thinner_(thinner), clock_(clock) {}

  // Drops the oldest of the others. Returns whether it did, and so should measure again.
  Result<bool> enforce(bool on_request, Progress& progress);

 private:
  Result<std::vector<VersionRecord>> extras(bool on_request);
  Result<uint64_t> excess_bytes() REQUIRES(mutex_);
  Result<uint64_t> plain_bytes(const Tree& tree, size_t depth) REQUIRES(mutex_);

  const Backing backing_;
  TreePins& pins_;
  Trash& trash_;
  Thinner& thinner_;
  Clock& clock_;
  Mutex mutex_;  // Two at once would each drop the same excess.
  std::unordered_map<TreeId, uint64_t> plain_bytes_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::history
