#pragma once

#include "ckptfs/kv/shared_engine.h"
#include "ckptfs/remote/replica.h"

namespace ckptfs::remote {

// A store that nothing changes while it is copied.
struct Source {
  kv::Reader& records;
  blob::Storage& packs;
  Progress& progress;
};

struct Sharing {
  std::string database;  // For a fresh folder; without it, the store is not shared.
  kv::Membership membership;
  const Source* source = nullptr;                                // What a new store starts as.
  std::function<std::unique_ptr<kv::Database>()> open_database;  // Takes the place of PostgreSQL.
};

// A store whose records are in a database and whose packs are in a bucket or a folder, for many
// mounts at once. docs/sharing.md is the manual. Thread-safe.
class SharedStore {
 public:
  // A fresh folder joins the store that the database holds, and makes that first if there is none.
  static Result<std::unique_ptr<SharedStore>> open(Disk& disk, const store::Folder& folder,
                                                   DiskSpace& space, Health& health,
                                                   const Options& bucket, const Sharing& sharing);
  ~SharedStore();

  kv::SharedEngine& engine();
  blob::Storage& packs();  // New ones are there when they are finished.

  // Raises the database's version to store::kFormatVersion. Errc::busy while a mount that cannot
  // read that has a lease; one whose lease has run out is evicted first.
  Status upgrade();
  uint64_t format_version() const;  // As of opening, or of upgrade().

  bool was_made_here() const;
  const std::string& database_name() const;
  State state() const;

  // From now on, nothing waits for a server to come back.
  void stop_waiting();

 private:
  struct Parts;
  explicit SharedStore(std::unique_ptr<Parts> parts);

  const std::unique_ptr<Parts> parts_;
};

}  // namespace ckptfs::remote
