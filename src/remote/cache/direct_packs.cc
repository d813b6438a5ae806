#include "ckptfs/base/log.h"
#include "ckptfs/store/packs.h"
#include "pack_cache.h"
#include "remote/replica/log_format.h"

namespace ckptfs::remote {
namespace {

// Finding the same pack there already is no failure.
Status upload_pack(Connection& connection, blob::Bucket& bucket, const std::string& name,
                   Bytes pack) {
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
  using Send = std::function<Status(Bytes pack)>;

  explicit DirectUpload(Send send) : send_(std::move(send)) {}

  Status append(Bytes bytes) override {
    CHECK(pack_.empty() || bytes.data() == std::to_address(pack_.end()));
    pack_ = pack_.empty() ? bytes : Bytes(pack_.data(), pack_.size() + bytes.size());
    return {};
  }

  Status finish() override { return send_(pack_); }

 private:
  const Send send_;
  Bytes pack_;
};

class DirectPacks final : public PackCache {
 public:
  using PackCache::PackCache;

  Result<std::unique_ptr<store::PackWriter>> put(PackId id) override {
    return std::make_unique<DirectUpload>(std::bind_front(&DirectPacks::send, this, id));
  }

  Result<std::vector<PackId>> list() override {
    return store::packs_named(TRY(connection().patient_bucket().list(kPackFolder)));
  }

  Result<uint64_t> size(PackId id) override {
    Result<uint64_t> found = connection().patient_bucket().size(kPackFolder + store::pack_name(id));
    if (found.is(Errc::not_found)) TRY(connection().verify());  // The folder may not be mounted.
    return found;
  }

  Status remove(PackId id) override {
    drop_cached(id);
    TRY(connection().patient_bucket().remove(kPackFolder + store::pack_name(id)));
    Lock lock(mutex_);
    measure_again_ = {};
    return {};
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

  State state() const override {
    State state = PackCache::state();
    Lock lock(mutex_);
    state.uploads_are_stuck = !held_up_.empty();
    if (!held_up_.empty())
      state.errors.push_back("uploads are held up: " + held_up_.begin()->second);
    return state;
  }

 private:
  Status send(PackId id, Bytes pack) {
    Status sent = connection().persist(
        [&] {
          return upload_pack(connection(), connection().bucket(), store::pack_name(id), pack);
        },
        [&](const Error& error) {
          Lock lock(mutex_);
          if (held_up_.empty()) log::warning("uploads are held up: {}", error.message);
          held_up_[id] = error.message;
        });
    Lock lock(mutex_);
    held_up_.erase(id);
    return sent;
  }

  mutable Mutex mutex_;
  std::map<PackId, std::string> held_up_ GUARDED_BY(mutex_);  // With each one's last error.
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
  return upload_pack(connection, connection.patient_bucket(), name, pack);
}

}  // namespace ckptfs::remote
