#pragma once

#include "ckptfs/base/clock.h"
#include "ckptfs/base/disk_space.h"
#include "ckptfs/base/health.h"
#include "ckptfs/base/progress.h"
#include "ckptfs/kv/engine.h"
#include "ckptfs/kv/upload_position.h"
#include "ckptfs/remote/options.h"
#include "ckptfs/remote/remote_packs.h"
#include "ckptfs/store/pack_store.h"

namespace ckptfs::remote {

// Connects a fresh folder to the bucket at `options.url`, and loads the bucket's metadata into
// `engine`. Returns the time of the last change there, if there was one.
Result<std::optional<Timestamp>> attach(const Local& local, kv::Engine& engine,
                                        const Options& options);

// The store that `options.url` names or lies in, and the rest of that URL as a path in it.
struct Found {
  std::string url;
  std::string path;
  std::string id;  // Of its StoreIdentity.
};
Result<Found> find_store(Disk& disk, const Options& options);

// Whether a record belongs to this machine alone, and never goes to the bucket.
bool is_local(std::string_view key);

// A store's copy in a bucket, which follows it in commit order. docs/buckets.md is the manual.
// Thread-safe.
class Replica {
 public:
  // `engine` must be durable as each transaction returns. With `options.uploads`, fails if the
  // bucket refuses access, but not if it is unreachable.
  static Result<std::unique_ptr<Replica>> open(const Local& local, kv::Engine& engine,
                                               const Options& options);
  ~Replica();  // Does not wait for the backlog.

  // The store must use this engine and these packs, so that its changes are replicated.
  kv::Engine& engine();
  store::PackStore& packs();

  // Tells `recover` and followers that this writer lives, until finish_uploads(). `lag` gives the
  // age in seconds of the oldest change that has yet to reach engine(), until
  // stop_asking_for_lag().
  void start_heartbeat(std::string host, std::string purpose, std::function<double()> lag);
  void stop_asking_for_lag();

  State state() const;
  // For keys of inodes and directory entries.
  kv::UploadPosition upload_position(const std::vector<std::string>& keys) const;

  // Waits until everything committed is in the bucket. Fails if the bucket refuses. Waits out an
  // outage, unless it `gives_up` on a long one.
  Status wait_for_uploads(Progress& progress, bool gives_up);

  // The same wait, for closing. Gives up on a long outage; leave_uploads(true) skips it.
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
