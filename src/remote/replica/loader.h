#pragma once

#include "outbox.h"

namespace ckptfs::remote {

// Brings an engine to the state that the bucket holds.
class Loader {
 public:
  Loader(blob::Bucket& bucket, kv::Engine& engine) : bucket_(bucket), engine_(engine) {}

  // Loads the newest usable metadata snapshot and the log after it, or else the whole log.
  Status load();
  // Fences the old writer by creating the segment that it would write next.
  Status take_over();

  Shipped position() const { return {segment_, 0, link_.value_or(0)}; }
  std::optional<Timestamp> moment() const { return moment_; }

 private:
  Status load_newest();
  Status load_from(uint64_t start, uint64_t through);
  Status load_snapshot();
  Status clear();
  Status replay_log(uint64_t at_least_through);
  Result<Segment> follow(Result<Segment> next);
  Status apply(const Items& commits);

  blob::Bucket& bucket_;
  kv::Engine& engine_;
  MetadataSnapshot snapshot_;
  uint64_t segment_ = 0;
  std::optional<uint64_t> link_;  // Unknown after a metadata snapshot with a later `through`.
  std::optional<Timestamp> moment_;
};

}  // namespace ckptfs::remote
