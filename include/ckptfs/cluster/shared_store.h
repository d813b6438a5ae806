#pragma once

#include "ckptfs/cluster/shared_engine.h"
#include "ckptfs/remote/replica.h"

namespace ckptfs::cluster {

struct Options {
  std::string database;  // For a fresh folder; without it, the store is not shared.
  Membership membership;
  std::function<std::unique_ptr<kv::Database>()> open_database;  // Takes the place of PostgreSQL.
};

// A store whose records are in a database and whose packs are in a bucket or a folder, for many
// mounts at once. docs/sharing.md is the manual. Thread-safe.
class SharedStore {
 public:
  // A fresh folder joins the database's store, creating that store first if there is none.
  static Result<std::unique_ptr<SharedStore>> open(const remote::Local& local, bool is_fresh,
                                                   const remote::Options& bucket,
                                                   const Options& sharing);
  ~SharedStore();

  SharedEngine& engine();
  // The engine for the tree's records: it seals contents if there is a key, and claims its ids.
  kv::Engine& records();
  remote::RemotePacks& packs();

  // Raises the database's version to kFormatVersion. Errc::busy while an older mount has a lease;
  // an older mount whose lease has run out is evicted first.
  Status upgrade();
  uint64_t format_version() const;  // As of opening, or of upgrade().

  bool was_made_here() const;
  const std::string& database_name() const;

  // Checks that both the database and the bucket answer.
  Status probe();

  // From now on, nothing waits for a server to come back.
  void stop_waiting();

 private:
  struct Parts;
  explicit SharedStore(std::unique_ptr<Parts> parts);

  const std::unique_ptr<Parts> parts_;
};

// Whether the database answers, and holds the store of this config. Returns its name.
Result<std::string> probe_database(const remote::BucketConfig& config);

}  // namespace ckptfs::cluster
