#pragma once

#include <functional>
#include <map>

#include "ckptfs/remote/remote_packs.h"
#include "disk_cache.h"
#include "downloader.h"

namespace ckptfs::remote {

// Reads a bucket's packs: from a whole local file if there is one, or else from downloaded pieces.
// Subclasses add writing. Thread-safe.
class PackCache : public RemotePacks {
 public:
  PackCache(const Local& local, Connection& connection);

  // Indexes the existing files, classified by `state_of`; a piece that it calls absent is removed,
  // and such a pack is left to the store. A capacity of zero means half of the available disk
  // space.
  using StateOf = std::function<Result<DiskCache::State>(PackId, bool is_piece)>;
  Status open(uint64_t capacity, const StateOf& state_of);

  Result<Bytes> get(PackId id, uint64_t offset, size_t length, Buffer& scratch) override;

  store::PackCosts costs() const override {
    return {.prefetch_bytes = 96 * kMiB, .recutting_pays = false, .adding_parity_pays = false};
  }
  void prefetch(PackId id, uint64_t offset, size_t length) override;
  bool is_cached(PackId id, uint64_t offset) override;
  bool drop_cached(PackId id) override;
  std::shared_ptr<store::PackReader> origin() override;
  State state() const override;

  DiskCache& disk_cache() { return disk_cache_; }
  store::PackStore& local_files() { return *files_; }

 protected:
  const Local& local() const { return local_; }
  Connection& connection() const { return connection_; }

 private:
  const Local local_;
  Connection& connection_;
  const std::unique_ptr<store::PackStore> files_;
  DiskCache disk_cache_;
  Downloader downloader_;
};

}  // namespace ckptfs::remote
