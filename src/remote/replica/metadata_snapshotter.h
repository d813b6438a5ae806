#pragma once

#include "ckptfs/base/thread_pool.h"
#include "outbox.h"
#include "remote/retry_loop.h"

namespace ckptfs::remote {

// Now and then puts a snapshot of the database into the bucket, and cuts the log back to the
// snapshot before it. Thread-safe.
class MetadataSnapshotter {
 public:
  MetadataSnapshotter(Outbox& outbox, Connection& connection, RetryLoop& retries,
                      uint64_t segments_per_snapshot);

  // After each segment, with the segment that the bucket's newest snapshot is named for, or 0.
  void consider(uint64_t newest_snapshot, uint64_t segment_bytes);

  void wait_until_idle(Deadline deadline) { worker_.wait_until_at_most(0, deadline); }

 private:
  bool is_due(uint64_t newest_snapshot) const;
  Status make(uint64_t newest_snapshot);
  Result<MetadataSnapshot> write_parts(uint64_t segment);
  Status write(const std::string& name, const Items& items);
  Status remove_those_before(uint64_t segment);

  Outbox& outbox_;
  Connection& connection_;
  RetryLoop& retries_;
  const uint64_t segments_per_snapshot_;
  std::atomic<uint64_t> snapshot_bytes_ = 0;  // Of the newest, once that is known.
  std::atomic<uint64_t> log_bytes_ = 0;       // Since it, or since opening.
  std::atomic<uint64_t> last_made_ = 0;
  ThreadPool worker_;
};

}  // namespace ckptfs::remote
