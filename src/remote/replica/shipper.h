#pragma once

#include "ckptfs/base/background_task.h"
#include "metadata_snapshotter.h"
#include "uploader.h"

namespace ckptfs::remote {

// Writes the outbox's commits to the bucket's log, in order, each after its packs. A segment's name
// can be taken only once, which is what fences a second writer. Thread-safe.
class Shipper {
 public:
  Shipper(Outbox& outbox, Uploader& uploader, MetadataSnapshotter& snapshotter,
          Connection& connection, RetryLoop& retries, std::chrono::milliseconds linger);
  // Stop the connection before destroying the shipper.

  // Fails if another writer has the bucket. Unless `thorough`, it misses one that has since trimmed
  // the log.
  Status check_not_fenced(bool thorough);

  void start();
  void wake() { task_.wake(); }
  void hurry_up_to(uint64_t commit);

  // Commits up to this one are shipped, and their packs are released or queued for removal.
  uint64_t finished_commit() const { return finished_; }

 private:
  Status ship_backlog();
  bool has_backlog();
  bool linger();
  Status ship_segment();
  Result<Items> ready_commits();
  Result<Segment> own_segment(uint64_t number) REQUIRES(log_mutex_);
  Result<uint64_t> newest_snapshot_before(uint64_t segment);

  Outbox& outbox_;
  Uploader& uploader_;
  MetadataSnapshotter& snapshotter_;
  Connection& connection_;
  RetryLoop& retries_;
  const std::chrono::milliseconds linger_;
  Mutex log_mutex_;  // Keeps the end of the log still while it is compared with the outbox.
  std::atomic<uint64_t> finished_ = 0;
  std::atomic<uint64_t> awaited_ = 0;
  BackgroundTask task_{"shipping", {}, [this](Progress&) { return ship_backlog(); }};
};

}  // namespace ckptfs::remote
