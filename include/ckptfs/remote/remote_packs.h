#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ckptfs/base/health.h"
#include "ckptfs/base/load_gauge.h"
#include "ckptfs/base/progress.h"
#include "ckptfs/kv/engine.h"
#include "ckptfs/remote/connection.h"
#include "ckptfs/store/pack_store.h"

namespace ckptfs::remote {

// The store's resources on this machine. The references must outlive whoever is given them.
struct Local {
  Disk& disk;
  std::string folder;
  std::string packs_path;
  std::string config_path;  // Of the BucketConfig.
  DiskSpace& space;
  Health& health;
  LoadGauge& load;
};

// A store to copy. Nothing may change it meanwhile.
struct Source {
  kv::Reader& records;
  store::PackReader& packs;
  Progress& progress;
};

// Whether a record goes into a copy of its store.
bool is_worth_copying(std::string_view key);
// Hands each of the source's packs to `upload`, from several threads at once.
Status copy_packs(const Source& source, const std::function<Status(PackId, Bytes)>& upload);

// How far a follower has got.
struct Following {
  double checked_seconds_ago = 0;  // When it last had all that the bucket had.
  std::string writer_host;         // Empty unless a writer's heartbeat goes on.
};

// The state of the bucket and its cache. Traffic counts are since the store was opened.
struct State {
  std::string url;
  bool encrypted = false;
  uint64_t backlog_bytes = 0;
  double backlog_seconds = 0;  // The age of the oldest change that is not in the bucket.
  uint64_t cache_size = 0;
  uint64_t cached_bytes = 0;  // Including the backlog's packs.
  uint64_t uploaded_bytes = 0;
  uint64_t downloaded_bytes = 0;
  uint64_t puts = 0;
  uint64_t gets = 0;
  uint64_t lists = 0;
  uint64_t deletes = 0;
  uint64_t mended_packs = 0;  // Before their upload.
  bool uploads_are_stuck = false;
  std::optional<Following> following;
  std::vector<std::string> errors;
};

// Packs in a bucket, read through a cache on the local disk. Thread-safe.
class RemotePacks : public store::PackStore {
 public:
  virtual State state() const = 0;  // Leaves backlog and errors empty.
};

// New packs go straight from memory to the bucket, and wait out a short outage.
Result<std::unique_ptr<RemotePacks>> direct_packs(const Local& local, Connection& connection,
                                                  uint64_t cache_size);

// Uploads a whole pack, replacing anything that an earlier attempt has left.
Status replace_pack(Connection& connection, PackId id, Bytes pack);

}  // namespace ckptfs::remote
