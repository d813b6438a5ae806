#pragma once

#include <string>

#include "ckptfs/base/descriptor.h"
#include "ckptfs/base/disk.h"
#include "ckptfs/base/format_version.h"
#include "ckptfs/volume/store_lock.h"

namespace ckptfs::volume {

struct Features {
  bool bucket = false;
  bool shared = false;  // Implies `bucket`. The folder holds only a config and a cache.
  uint64_t version = kFormatVersion;
  bool follower = false;  // Implies `bucket`. The folder is only a cache, and never a store.
};

// A store's folder, locked against other processes while this object exists. If open() refuses, it
// says why and leaves the folder as it was.
class Folder {
 public:
  enum class Want {
    existing,
    fresh,
    either,
    cache,  // For a follower: it starts empty, except in a successor, and is emptied at the end.
  };

  // A fresh folder is new or empty. It is a store only after finish_creating().
  // `locks` are those of the last daemon, if the supervisor has held them since.
  static Result<Folder> open(Disk& disk, const std::string& path, Want want,
                             std::span<const int> locks = {});
  // Restores format.json and bucket.json if they are lost, and returns the names of those that
  // were.
  static Result<std::vector<std::string>> mend(Disk& disk, const std::string& path, bool dry_run);

  // Whether a process of this machine has the store open. True if that cannot be told.
  static bool is_open(const std::string& path);

  // Waits until no process has the store open, calling `still_waiting` every few seconds. Fails
  // if the last one did not call mark_closed().
  static Status wait_until_closed(const std::string& path, void (*still_waiting)());

  // Like wait_until_closed(), but only for a process that has called mark_closing(), or is mounted
  // and calls it within seconds. Returns whether the store is free.
  static bool wait_while_closing(const std::string& path, void (*still_waiting)());

  // Takes no lock, so it works on a store that is in use.
  static Result<Features> features_of(Disk& disk, const std::string& path);

  std::vector<int> locks() const { return {lock_.get(), store_lock_->descriptor()}; }

  bool is_fresh() const { return fresh_; }
  bool has_bucket() const { return features_.bucket; }
  bool is_shared() const { return features_.shared; }
  bool is_cache() const { return features_.follower; }
  uint64_t version() const { return features_.version; }
  Status finish_creating(Features features = {});

  // Leaves only the log and the state. For a cache.
  Status empty();

  // Raises the version to kFormatVersion, atomically and durably.
  Status upgrade();

  // These record the store's state, for other processes that find it in use.
  void mark_open(std::string_view purpose);
  void mark_mounted();
  void mark_closing();
  void mark_closed(const Status& outcome);

  const std::string& path() const { return path_; }
  std::string database_path() const { return path_ + "/metadata"; }
  std::string backups_path() const { return path_ + "/backups"; }
  std::string packs_path() const { return path_ + "/packs"; }
  std::string config_path() const { return config_path_of(path_); }
  static std::string config_path_of(const std::string& path) { return path + "/bucket.json"; }
  std::string spool_path() const { return path_ + "/spool"; }
  static std::string log_path_of(const std::string& path) { return path + "/log"; }

 private:
  Folder(Disk& disk, std::string path, Descriptor lock);
  Status clear_attempt(bool had_a_bucket, Want want);
  Status start_creating(bool had_a_bucket, Want want);
  Status lock_out_other_machines();

  void write_state(std::string_view state);

  Disk* disk_;
  std::string path_;
  // Declared before lock_, so that these two are released after it.
  Descriptor mounted_;
  Descriptor closing_;
  Descriptor lock_;
  std::unique_ptr<StoreLock> store_lock_;
  bool fresh_ = false;
  Features features_;
};

}  // namespace ckptfs::volume
