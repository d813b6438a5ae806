#pragma once

#include <memory>
#include <unordered_set>

#include "ckptfs/base/mutex.h"
#include "ckptfs/history/records.h"
#include "ckptfs/kv/coordinator.h"

namespace ckptfs::history {

// Until its last copy is gone, a tree stays whole, with the contents of its files, even if its
// version is dropped. It must not outlive the TreePins that made it.
using TreePin = std::shared_ptr<const void>;

// The trees that this mount is reading, and the freeing of those that no mount is. The pins of an
// evicted mount protect nothing: its readers then get Errc::not_found. Thread-safe.
class TreePins {
 public:
  struct Freed {
    bool any = false;
    bool left_some = false;
    bool all_pinned = false;  // A mount of an older build is reading, and does not say what.
  };

  TreePins(kv::Engine& engine, kv::Coordinator& coordinator);

  // Null if the record has been dropped since it was read.
  Result<TreePin> pin(const VersionRecord& record);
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
