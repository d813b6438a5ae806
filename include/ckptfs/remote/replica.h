#pragma once

#include "ckptfs/base/clock.h"
#include "ckptfs/base/disk_space.h"
#include "ckptfs/base/health.h"
#include "ckptfs/base/progress.h"
#include "ckptfs/blob/storage.h"
#include "ckptfs/kv/engine.h"
#include "ckptfs/remote/options.h"
#include "ckptfs/store/folder.h"

namespace ckptfs::remote {

// The store's own side. All must outlive the replica.
struct Local {
  Disk& disk;
  const store::Folder& folder;
  kv::Engine& engine;  // Durable as each transaction returns.
  DiskSpace& space;
  Health& health;
};

// Ties a fresh folder to the bucket of `options.url`, and fills its engine with what that holds.
// Returns the moment of the last change there, if there was one.
Result<std::optional<Timestamp>> attach(const Local& local, const Options& options);

// The counts of traffic are since the store was opened.
struct State {
  std::string url;
  bool encrypted = false;
  uint64_t backlog_bytes = 0;
  double backlog_seconds = 0;  // The age of the oldest change that is not in the bucket.
  uint64_t cache_size = 0;
  uint64_t cached_bytes = 0;  // With the backlog's packs.
  uint64_t uploaded_bytes = 0;
  uint64_t downloaded_bytes = 0;
  uint64_t puts = 0;
  uint64_t gets = 0;
  uint64_t lists = 0;
  uint64_t deletes = 0;
  std::vector<std::string> errors;
};

// A store's copy in a bucket, which follows it in commit order. docs/buckets.md is the manual.
// Thread-safe.
class Replica {
 public:
  // With `options.uploads`, it fails if the bucket refuses, but not if it is out of reach.
  static Result<std::unique_ptr<Replica>> open(const Local& local, const Options& options);
  ~Replica();  // Does not wait for the backlog.

  // The store must go through these.
  kv::Engine& engine();
  blob::Storage& packs();

  State state() const;

  // Until all that the engine has committed is in the bucket. It outlasts an outage, but not a
  // refusal.
  Status wait_for_uploads(Progress& progress);

  // The same for closing, which also gives up on a long outage, and can be told not to wait.
  Status finish_uploads();
  void leave_uploads(bool leave);

  // From now on, no read or write waits for the bucket to come back.
  void stop_waiting();

 private:
  struct Parts;
  explicit Replica(std::unique_ptr<Parts> parts);

  const std::unique_ptr<Parts> parts_;
};

}  // namespace ckptfs::remote
