#pragma once

#include "ckptfs/remote/follower.h"
#include "followed_records.h"

namespace ckptfs::remote {

// Applies the segments that the writer adds to the log. Used by one thread at a time.
class LogTail {
 public:
  // `stored` is the engine below `records`.
  LogTail(const Local& local, Connection& connection, kv::Engine& stored, FollowedRecords& records)
      : local_(local), connection_(connection), stored_(stored), records_(records) {}
  Status open();

  struct Listener {
    std::function<void()> on_news;  // Before new commits are applied.
    Follower::BeforeLoss before_loss;
  };
  // Returns at the end of the log. `writer_is_at` is a segment that is known to have been written.
  // Without `thorough`, it may take some time to notice that a writer with no heartbeat has trimmed
  // the log.
  Status catch_up(uint64_t writer_is_at, bool thorough, const Listener& listener);

  uint64_t segment() const { return position_.segment; }

 private:
  Status apply_new_segments(const Listener& listener);
  Status apply(const Segment& segment, Shipped& staged, const Listener& listener);
  Status publish(Shipped staged);
  Status reload(const Listener& listener);
  Result<Commit> changes_to(kv::Reader& wanted);

  const Local local_;
  Connection& connection_;
  kv::Engine& stored_;
  FollowedRecords& records_;
  Shipped position_;  // Here `commit` counts those of the next segment that have been applied.
  Timestamp last_listing_ = uptime();  // Of metadata snapshots.
};

}  // namespace ckptfs::remote
