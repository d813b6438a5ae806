#pragma once

#include "remote/cache/pack_cache.h"

namespace ckptfs::remote {

// Writes a pack under its name. Finding the same pack there already is no failure.
Status upload_pack(Connection& connection, const std::string& name, Bytes pack);

// Packs that go straight from memory to the bucket, and are read through the cache. Thread-safe.
class SharedPacks final : public blob::Storage, public blob::Cache {
 public:
  SharedPacks(const Local& local, Connection& connection)
      : disk_(local.disk), connection_(connection), cache_(local, connection, [] { return 0; }) {}

  Status open(uint64_t cache_size) { return cache_.open({}, cache_size); }
  const DiskCache& disk_cache() { return cache_.disk_cache(); }

  Result<std::unique_ptr<blob::Upload>> put(const std::string& name) override;
  Result<Bytes> get(const std::string& name, uint64_t offset, size_t length,
                    Buffer& scratch) override {
    return cache_.get(name, offset, length, scratch);
  }
  Result<uint64_t> size(const std::string& name) override { return cache_.size(name); }
  Result<std::vector<std::string>> list() override;
  Status remove(const std::string& name) override;
  blob::Cache* cache() override { return this; }
  std::optional<Capacity> capacity_elsewhere() override;

  bool traffic_costs() const override { return connection_.config().folder.empty(); }
  bool holds(const std::string& name, uint64_t offset) override {
    return cache_.holds(name, offset);
  }
  void expect(const std::string& name, uint64_t offset, size_t length) override {
    cache_.expect(name, offset, length);
  }
  void distrust(const std::string& name) override { cache_.distrust(name); }
  bool make_room(uint64_t /*bytes*/) override { return true; }  // Writing takes none.
  bool is_draining() override { return false; }
  std::unique_ptr<blob::Storage> origin() override { return cache_.origin(); }

 private:
  Disk& disk_;
  Connection& connection_;
  PackCache cache_;
  Mutex mutex_;
  Capacity capacity_ GUARDED_BY(mutex_) = blob::kBucketCapacity;
  Deadline measure_again_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::remote
