#pragma once

#include "ckptfs/base/thread_pool.h"
#include "outbox.h"
#include "remote/retry_loop.h"

namespace ckptfs::remote {

// Periodically writes a metadata snapshot to the bucket, and trims the log back to the previous
// one. Thread-safe.
class MetadataSnapshotter {
 public:
  MetadataSnapshotter(Outbox& outbox, Connection& connection, RetryLoop& retries,
                      uint64_t segments_per_snapshot);

  // Call after each segment. `newest_snapshot` is the newest metadata snapshot's segment, or 0.
  void consider(uint64_t newest_snapshot, uint64_t segment_bytes);

  void wait_until_idle(Deadline deadline) { worker_.wait_until_at_most(0, deadline); }

 private:
  bool is_due(uint64_t newest_snapshot) const;
  Status make(uint64_t newest_snapshot);
  Status write(const std::string& name, const Items& items);
  Status remove_those_before(uint64_t segment);

  Outbox& outbox_;
  Connection& connection_;
  RetryLoop& retries_;
  const uint64_t segments_per_snapshot_;
  std::atomic<uint64_t> snapshot_bytes_ = 0;  // The newest one's size, once known.
  std::atomic<uint64_t> log_bytes_ = 0;       // Since the newest one, or since opening.
  std::atomic<uint64_t> last_made_ = 0;
  ThreadPool worker_;
};

}  // namespace ckptfs::remote
