#pragma once

#include <deque>
#include <unordered_set>

#include "ckptfs/store/store.h"

namespace ckptfs::store {

// Mends damaged packs in memory, and flags them for the collector to rewrite. Thread-safe.
class PackMender {
 public:
  static constexpr size_t kCopiesKept = 2;

  PackMender(const Backing& backing, std::function<void()> on_flagged)
      : backing_(backing), on_flagged_(std::move(on_flagged)) {}

  // Reads the whole pack from `packs`. Null if no damage shows, or if it has no parity or no
  // record. The copy may still have damage, so verify what is read from it.
  Result<std::shared_ptr<PackReader>> mended_copy(PackId id, PackReader& packs);

  void trim();
  uint64_t mended_packs() const { return mended_packs_; }

 private:
  struct Copy;

  const Backing backing_;
  const std::function<void()> on_flagged_;
  std::atomic<uint64_t> mended_packs_ = 0;
  Mutex mutex_;  // Held while a pack is read, so that only one is at a time.
  std::deque<std::shared_ptr<Copy>> copies_ GUARDED_BY(mutex_);
  std::unordered_set<PackId> reported_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::store
