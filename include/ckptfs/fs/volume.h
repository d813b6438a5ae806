#pragma once

#include "ckptfs/fs/live_filesystem.h"
#include "ckptfs/kv/commit_queue.h"
#include "ckptfs/remote/replica.h"
#include "ckptfs/remote/shared_store.h"
#include "ckptfs/store/folder.h"

namespace ckptfs::fs {

// An open store folder, with everything that runs on it put together.
class Volume {
 public:
  struct Settings {
    store::Options store;
    Options filesystem;
    remote::Options bucket;
    remote::Sharing sharing;
    // Of the metadata, after a change; none for no backups.
    std::optional<std::chrono::milliseconds> backup_delay = std::chrono::minutes(5);
    // Takes the place of the folder's RocksDB database.
    std::function<std::unique_ptr<kv::Engine>(Health&)> open_engine;
    // Whether opening calls upgrade(). It does anyway for a store that is made or that uploads.
    bool upgrade = false;
  };

  struct Hooks {
    std::function<void()> after_commits;      // Must not wait.
    std::function<bool()> release_something;  // Space is short. False if nothing is left.
  };

  // Makes the store if the folder is fresh. `purpose` finishes "process 12 has it ...".
  static Result<std::unique_ptr<Volume>> open(Disk& disk, store::Folder folder,
                                              std::string_view purpose, const Settings& settings);

  // Makes everything durable, in the bucket too if there is one, and says whether that worked.
  // Handles must be gone by now.
  static Status close(std::unique_ptr<Volume> volume);
  ~Volume();

  // Brings a store of an older format to store::kFormatVersion, which older programs refuse. Until
  // then, nothing may be written that they cannot read. Does nothing once it has succeeded, and is
  // not thread-safe before.
  Status upgrade();
  uint64_t format_version() const {
    return shared_ ? shared_->format_version() : folder_.version();
  }

  // The long part of closing, while all else here can still be watched. close() gives its outcome.
  void drain();

  // Tells whoever finds the store in use that it will be free once it has drained.
  void mark_closing() { folder_.mark_closing(); }

  // From now on, nothing waits for a server to come back.
  void stop_waiting();

  // Only while nothing is being written.
  void set_hooks(Hooks hooks);

  const store::Folder& folder() const { return folder_; }
  const Health& health() const { return health_; }
  const DiskSpace& space() const { return space_; }
  remote::Replica* replica() { return replica_.get(); }  // Null unless a bucket follows it.
  remote::SharedStore* shared() { return shared_.get(); }
  kv::Peers* peers() { return shared_ ? &shared_->engine() : nullptr; }
  std::optional<Timestamp> recovered_moment() const { return recovered_moment_; }
  store::Store& store() { return *store_; }
  kv::Engine& records() { return queue_ ? *queue_ : durable_records(); }
  blob::Storage& packs();
  size_t queued_changes() const { return queue_ ? queue_->length() : 0; }
  double lag_seconds() const { return queue_ ? queue_->lag_seconds() : 0; }
  LiveFilesystem& filesystem() { return *filesystem_; }

 private:
  Volume(Disk& disk, store::Folder folder);
  Status start(Disk& disk, Settings settings, std::string_view purpose);
  Status open_own_backing(Disk& disk, Settings& settings);
  Status open_shared_backing(Disk& disk, Settings& settings, std::string_view purpose);
  kv::Engine& durable_records();
  bool upgrades_on_opening(const Settings& settings) const;
  bool has_bucket(const Settings& settings) const;
  Status open_replica(Disk& disk, const remote::Options& options);
  Result<std::unique_ptr<kv::Engine>> open_database(const Settings& settings);
  void after_batch();
  void stop();

  Mutex mutex_;
  std::function<void()> after_commits_ GUARDED_BY(mutex_);
  store::Folder folder_;
  Health health_;
  DiskSpace space_;
  std::unique_ptr<kv::Engine> engine_;
  std::unique_ptr<blob::Storage> blobs_;
  std::unique_ptr<remote::Replica> replica_;
  std::unique_ptr<remote::SharedStore> shared_;
  std::optional<Timestamp> recovered_moment_;
  Status uploaded_;
  bool upgraded_ = false;
  std::unique_ptr<store::Store> store_;
  std::unique_ptr<kv::CommitQueue> queue_;  // A shared store has none.
  std::unique_ptr<LiveFilesystem> filesystem_;
};

}  // namespace ckptfs::fs
