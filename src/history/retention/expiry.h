#pragma once

#include <chrono>

#include "history/retention/trash.h"

// Decides what expires by count and age, and when.
namespace ckptfs::history {

// Whether a version has enough of its life left to be relied on for undoing something.
inline bool will_last(const VersionRecord& version, const Policy& policy, Timestamp now) {
  return 2 * seconds_between(version.time, now) < static_cast<double>(policy.max_age);
}

// Drops records. Their trees are freed later, by TreePins. Thread-safe.
class Expiry {
 public:
  enum class Occasion {
    routine,
    request,
    clearing,  // All but snapshots goes.
  };

  Expiry(kv::Engine& engine, Trash& trash, Thinner& thinner, Listener& listener, Clock& clock)
      : engine_(engine), trash_(trash), thinner_(thinner), listener_(listener), clock_(clock) {}

  // Returns the records of a live directory that the policy no longer keeps. Unless `dry_run`, also
  // drops them and schedules the directory's next expiry.
  Result<std::vector<VersionRecord>> expire(InodeId directory, const Policy& policy,
                                            Occasion occasion, bool dry_run);
  struct Outcome {
    bool any_was_due = false;
    std::chrono::milliseconds next;  // Until another is due, or kNever.
  };
  // Runs expire() on each directory that is due.
  Result<Outcome> expire_due(Occasion occasion);

 private:
  struct Pass;
  Status expire_removals(Pass& pass);
  Status expire_versions(Pass& pass);
  Result<bool> precedes_a_removal(const Pass& pass, Timestamp from, std::optional<Timestamp> to);

  kv::Engine& engine_;
  Trash& trash_;
  Thinner& thinner_;
  Listener& listener_;
  Clock& clock_;
};

// For a directory that has been removed. Its snapshots and removals go to its parent.
Status drop_versions(kv::Transaction& transaction, InodeId directory);

}  // namespace ckptfs::history
