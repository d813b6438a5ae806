#pragma once

#include <atomic>

#include "ckptfs/history/versioner.h"
#include "history/retention/inventory.h"
#include "history/retention/trash.h"

namespace ckptfs::history {

// Makes history give way when the disk is short of space, and logs what goes. Thread-safe.
class Evictor {
 public:
  Evictor(const Backing& backing, TreePins& pins, Versioner& versioner, Trash& trash,
          Thinner& thinner, Clock& clock)
      : backing_(backing),
        pins_(pins),
        versioner_(versioner),
        trash_(trash),
        thinner_(thinner),

        clock_(clock) {}

  // Evicts superseded saves and old trash while the disk has less free than its floor. Returns when
  // to look again.
  Result<std::chrono::milliseconds> keep_floor(Progress& progress);

  // For a write that lacks space: also evicts what the floor spares, if that is enough. Returns
  // whether anything was given up.
  Result<bool> evict_for_write(uint64_t missing_bytes);

  uint64_t evictions() const { return evictions_; }

 private:
  // The order in which things go.
  enum class Rank { superseded, old_trash, small, kept_by_user, young_trash, last_save };
  struct Ranked {
    std::vector<Holding> holdings;
    std::vector<Rank> ranks;

    uint64_t yield_up_to(Rank last) const;
  };
  struct Ranker;

  Result<Ranked> rank(const Cancellation& cancellation);
  Result<bool> evict(const Ranked& ranked, Rank last, uint64_t bytes, std::string_view purpose);
  Status drop_versions_up_to(const VersionRecord& newest);

  const Backing backing_;
  TreePins& pins_;
  Versioner& versioner_;
  Trash& trash_;
  Thinner& thinner_;

  Clock& clock_;
  Mutex mutex_;  // Two at once would each evict for the same shortage.
  std::atomic<uint64_t> evictions_ = 0;
};

}  // namespace ckptfs::history
