#pragma once

#include <memory>
#include <unordered_set>

#include "ckptfs/base/mutex.h"
#include "ckptfs/history/records.h"
#include "ckptfs/kv/coordinator.h"

namespace ckptfs::history {

// Keeps a tree and its files' contents readable, even if the version is dropped, until the pin's
// last copy is destroyed. Must not outlive the TreePins that made it.
using TreePin = std::shared_ptr<const void>;

// Tracks the trees that this mount is reading, and frees unused trees that no mount has pinned. An
// evicted mount's pins protect nothing: its readers then get Errc::not_found. Thread-safe.
class TreePins {
 public:
  struct Freed {
    bool any = false;
    bool left_some = false;
    bool all_pinned = false;  // A mount of an older build has pinned all trees at once.
  };

  TreePins(kv::Engine& engine, kv::Coordinator& coordinator);

  // Brings the record up to date if it has been thinned. Null if it has been dropped.
  Result<TreePin> pin(VersionRecord& record);
  // Protects the tree only if something still refers to it.
  TreePin pin(TreeId tree);

  Result<Freed> free_unused(const Cancellation& cancellation);

 private:
  bool is_pinned(TreeId tree);

  kv::Engine& engine_;
  kv::Coordinator& coordinator_;
  Mutex mutex_;
  std::unordered_multiset<TreeId> pinned_ GUARDED_BY(mutex_);
  const kv::Coordinator::Registration registration_;
};

}  // namespace ckptfs::history
