#include "ckptfs/base/log.h"
#include "ckptfs/store/packs.h"
#include "pack_cache.h"
#include "remote/replica/log_format.h"

namespace ckptfs::remote {
namespace {

// Finding the same pack there already is no failure.
Status upload_pack(Connection& connection, const std::string& name, Bytes pack) {
  blob::Bucket& bucket = connection.patient_bucket();
  // Verify around the write: if the folder is unmounted, the pack lands on the local disk.
  const bool in_folder = !connection.config().folder.empty();
  if (in_folder) TRY(connection.verify());
  Status made = bucket.create(kPackFolder + name, pack);
  if (in_folder) TRY(connection.verify());
  if (!made.is(Errc::exists) || TRY(holds_pack(bucket, name, pack))) {
    return made.is(Errc::exists) ? Status() : made;
  }
  return fail(Errc::exists, "{} has another {} already; has the database gone back in time?",
              connection.config().location(), name);
}

class DirectUpload final : public store::PackWriter {
 public:
  DirectUpload(Connection& connection, PackId id) : connection_(connection), id_(id) {}

  Status append(Bytes bytes) override {
    CHECK(pack_.empty() || bytes.data() == std::to_address(pack_.end()));
    pack_ = pack_.empty() ? bytes : Bytes(pack_.data(), pack_.size() + bytes.size());
    return {};
  }

  // The pack is the only copy of bytes that write() has accepted, so an outage is waited out.
  Status finish() override {
    while (true) {
      Status sent = upload_pack(connection_, store::pack_name(id_), pack_);
      if (!sent.is(Errc::unavailable)) return sent;
      log::warning("a save is waiting for the bucket: {}", sent.error().message);
      if (!connection_.no_more_retries().sleep(std::chrono::seconds(1))) return sent;
    }
  }

 private:
  Connection& connection_;
  const PackId id_;
  Bytes pack_;
};

class DirectPacks final : public PackCache {
 public:
  using PackCache::PackCache;

  Result<std::unique_ptr<store::PackWriter>> put(PackId id) override {
    return std::make_unique<DirectUpload>(connection(), id);
  }

  Result<std::vector<PackId>> list() override {
    return store::packs_named(TRY(connection().patient_bucket().list(kPackFolder)));
  }

  Status remove(PackId id) override {
    drop_cached(id);
    return connection().patient_bucket().remove(kPackFolder + store::pack_name(id));
  }

  // Cached briefly: every write asks, and a network filesystem would make a request each time.
  Result<Capacity> capacity() override {
    const std::string& folder = connection().config().folder;
    Lock lock(mutex_);
    if (!folder.empty() && now() >= measure_again_) {
      capacity_ = local().disk.capacity(folder).value_or(capacity_);
      measure_again_ = after(std::chrono::milliseconds(5));
    }
    return capacity_;
  }

  store::PackCosts costs() const override {
    store::PackCosts costs = PackCache::costs();
    costs.writes_to_disk = false;
    if (!connection().config().folder.empty()) return costs;
    costs.charge_for_traffic();
    costs.repack_on_request = 20;  // To merge duplicates from mounts that raced to store a chunk.
    return costs;
  }

 private:
  Mutex mutex_;
  Capacity capacity_ GUARDED_BY(mutex_) = store::kUnlimited;
  Deadline measure_again_ GUARDED_BY(mutex_);
};

}  // namespace

Result<std::unique_ptr<RemotePacks>> direct_packs(const Local& local, Connection& connection,
                                                  uint64_t cache_size) {
  auto packs = std::make_unique<DirectPacks>(local, connection);
  TRY(packs->open(cache_size, [](PackId, bool) { return DiskCache::State::cached; }));
  return packs;
}

Status replace_pack(Connection& connection, PackId id, Bytes pack) {
  const std::string name = store::pack_name(id);
  TRY(connection.patient_bucket().remove(kPackFolder + name));
  return upload_pack(connection, name, pack);
}

}  // namespace ckptfs::remote
