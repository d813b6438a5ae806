#pragma once

#include "history/retention/clock.h"
#include "history/retention/thinner.h"

namespace ckptfs::history {

// The name of the snapshots that a policy's keep-every makes.
constexpr std::string_view kKeepEveryName = "keep-every";

// Sorts pending removals into superseded saves and trash, and drops them. Thread-safe.
class Trash {
 public:
  Trash(kv::Engine& engine, TreePins& pins, Thinner& thinner, const FilePolicy& files,
        Listener& listener, Clock& clock)
      : engine_(engine),
        pins_(pins),
        thinner_(thinner),
        files_(files),
        listener_(listener),
        clock_(clock) {}

  // Sorts those of a live directory that are old enough, or all. Returns the second at which there
  // is more to do, or UINT64_MAX.
  Result<uint64_t> sort(InodeId directory, const Policy& policy, bool all);
  Status sort_everywhere();

  // Takes them out of the versions first, so that a crash leaves no bytes without a record.
  Status drop(std::span<const VersionRecord> records);

 private:
  Result<uint64_t> sort_some(std::vector<VersionRecord> pending, const Policy& policy, bool all);

  kv::Engine& engine_;
  TreePins& pins_;
  Thinner& thinner_;
  const FilePolicy files_;
  Listener& listener_;
  Clock& clock_;
};

// Which of a directory's superseded saves the counts and ages that a user has set keep.
class UserRetention {
 public:
  static Result<UserRetention> of(kv::Reader& reader, InodeId directory, const Policy& policy);

  // The second until which the record is kept: 0 if it is not, and UINT64_MAX for a count.
  uint64_t keeps_until(const VersionRecord& record, const Clock& clock) const;

 private:
  uint64_t seconds_ = 0;
  std::optional<Timestamp> oldest_counted_;  // The time of the oldest version that the count keeps.
  std::set<uint64_t> counted_;               // The numbers of each series' newest saves.
};

}  // namespace ckptfs::history
