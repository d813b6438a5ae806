#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ckptfs/checkpoints/checkpoints.h"
#include "ckptfs/fs/locks.h"
#include "ckptfs/kv/commit_queue.h"
#include "ckptfs/volume/config.h"

namespace ckptfs::volume {

class Backend;

// A volume's status, as far as it is known without asking a server.
struct Report {
  struct Database {
    std::string name;
    cluster::DatabaseTraffic traffic;
  };

  size_t queued_changes = 0;
  double lag_seconds = 0;  // The age of the oldest change that is not durable.
  store::Activity activity;
  std::optional<remote::State> bucket;
  std::optional<Database> database;
  std::string overdue_backup;  // Why, if it is.
  std::vector<std::string> errors;

  uint64_t mended_packs() const {
    return activity.mended_packs + (bucket ? bucket->mended_packs : 0);
  }
  uint64_t backlog_bytes() const { return bucket ? bucket->backlog_bytes : 0; }
};

// An open store, with everything that runs on it put together. Only this module knows whether the
// store is local, has a bucket or is shared. Thread-safe.
class Volume {
 public:
  static Result<std::unique_ptr<Volume>> open(const Config& config);

  // Closing has three steps, each of which includes the earlier ones. After begin_closing(),
  // nothing waits for an unreachable server, and other processes can see that the store is closing.
  void begin_closing();
  // The slow step, during which status() still answers. All handles must be gone.
  void drain();
  // Fails unless everything is durable, and in the bucket if there is one.
  static Status close(std::unique_ptr<Volume> volume);
  ~Volume();  // Without close(), it does not wait for uploads.

  // What a mount serves: the live tree, with `.ckptfs` in each directory.
  fs::Filesystem& filesystem() { return history().filesystem(); }
  // Whether the tree changes only through this volume, so that caches can rely on its notices.
  bool is_sole_writer() const;
  bool is_follower() const { return folder_.is_cache(); }
  // False for a successor whose predecessor was evicted from a shared store, with its locks.
  bool may_reopen_files() const;
  // Null where the kernel's own locks are enough.
  fs::Locks* locks();

  Report status() const;
  // What is wrong, if a new daemon would put it right, and could open the store now. May wait for a
  // server.
  std::optional<std::string> reason_to_reopen();
  // Null for a shared store.
  kv::LocalEngine* database();

  // The mounts of a shared store, the oldest first.
  Result<std::optional<std::vector<cluster::Member>>> members();
  // From opening: the time that `recover` restored, and whether `init` joined an existing store.
  std::optional<Timestamp> recovered_moment() const;
  bool has_joined() const;

  // Waits until everything durable is in the bucket, or until a follower has all that is there.
  // Errc::invalid if the store has none. With `gives_up`, a long outage fails it, as it does
  // closing.
  Status wait_for_uploads(Progress& progress, bool gives_up = false);
  // With true, closing does not wait for uploads.
  void leave_uploads(bool leave);

  // Frees removed files and dropped versions now, so that a collection finds their bytes.
  Status free_garbage(const Cancellation& cancellation);

  // Brings a store of an older format to kFormatVersion, which older programs refuse. Until then,
  // nothing may be written that they cannot read. Does nothing once it has succeeded, and is not
  // thread-safe before.
  Status upgrade();
  uint64_t format_version() const;

  const Folder& folder() const { return folder_; }
  LoadGauge& load() { return load_; }
  kv::Engine& records();
  kv::Coordinator& coordinator();
  store::PackStore& packs();
  store::Store& store() { return *store_; }
  fs::LiveFilesystem& live();
  history::History& history();
  checkpoints::Checkpoints& checkpoints();

 private:
  struct Layers;

  Volume(const Config& config, Folder folder);
  Status start(Config config);
  checkpoints::UploadProbe upload_probe();
  void show_followers_this_state();
  void after_batch();
  bool on_low_space(uint64_t missing_bytes);
  void stop_background_work();
  void stop();

  Mutex closing_mutex_;
  Folder folder_;
  Health health_;
  const std::unique_ptr<Disk> capped_disk_;  // Null unless it is mounted, or has a maximum size.
  DiskSpace space_;
  kv::Spool spool_;
  LoadGauge load_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<store::Store> store_;
  std::unique_ptr<kv::CommitQueue> queue_;  // Null if each change is to be durable at once.
  std::unique_ptr<Layers> layers_;
  Status uploaded_;
  bool upgraded_ = false;
  std::atomic<bool> has_layers_ = false;
};

}  // namespace ckptfs::volume
