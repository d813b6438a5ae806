#pragma once

#include "remote/cache/pack_cache.h"

namespace ckptfs::remote {

// The packs of a store with a replica. A new one is a local file, which the cache holds until it
// has been uploaded and its commit shipped. Thread-safe.
class StagedPacks final : public PackCache {
 public:
  // `unshipped_metadata` gives the bytes that wait for upload besides packs.
  StagedPacks(const Local& local, Connection& connection,
              std::function<uint64_t()> unshipped_metadata)
      : PackCache(local, connection), unshipped_metadata_(std::move(unshipped_metadata)) {}

  Result<std::unique_ptr<store::PackWriter>> put(PackId id) override;
  Result<std::vector<PackId>> list() override;
  bool lists_all() const override { return false; }
  Result<bool> is_whole(PackId id) override { return local_files().is_whole(id); }
  Result<uint64_t> size(PackId id) override { return local_files().size(id); }
  Status remove(PackId id) override;
  Result<Capacity> capacity() override { return local_files().capacity(); }
  store::PackCosts costs() const override;
  Admission admit(uint64_t bytes) override;

  // From now on, writers do not wait for uploads.
  void lift_bound() { unbounded_ = true; }

 private:
  const std::function<uint64_t()> unshipped_metadata_;
  std::atomic<bool> unbounded_ = false;
};

}  // namespace ckptfs::remote
