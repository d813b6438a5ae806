#include "staged_packs.h"

#include "ckptfs/store/packs.h"
#include "log_format.h"

namespace ckptfs::remote {
namespace {

class HeldPack final : public store::PackWriter {
 public:
  HeldPack(std::unique_ptr<store::PackWriter> file, DiskCache& cache, PackId id)
      : file_(std::move(file)), cache_(cache), id_(id) {}

  Status append(Bytes bytes) override {
    size_ += bytes.size();
    hash_ = extend_pack_hash(hash_, bytes);
    return file_->append(bytes);
  }

  Status sync_ahead() override { return file_->sync_ahead(); }

  Status finish() override {
    TRY(file_->finish());
    cache_.add(store::pack_name(id_), size_, DiskCache::State::held, hash_);
    return {};
  }

 private:
  const std::unique_ptr<store::PackWriter> file_;
  DiskCache& cache_;
  const PackId id_;
  uint64_t size_ = 0;
  uint64_t hash_ = 0;
};

}  // namespace

Result<std::unique_ptr<store::PackWriter>> StagedPacks::put(PackId id) {
  return std::make_unique<HeldPack>(TRY(local_files().put(id)), disk_cache(), id);
}

// Lists only local files unknown to the cache. The log accounts for all other packs.
Result<std::vector<PackId>> StagedPacks::list() {
  std::vector<PackId> packs = TRY(local_files().list());
  std::erase_if(packs, [this](PackId id) { return disk_cache().contains(store::pack_name(id)); });
  return packs;
}

// A held pack stays until shipped: an earlier commit that is not shipped yet still needs it.
Status StagedPacks::remove(PackId id) {
  const bool unfinished = !disk_cache().contains(store::pack_name(id));
  drop_cached(id);
  return unfinished ? local_files().remove(id) : Status();
}

store::PackCosts StagedPacks::costs() const {
  store::PackCosts costs = PackCache::costs();
  costs.charge_for_traffic();
  costs.evicts = costs.deltas_need_cached_packs = true;
  return costs;
}

StagedPacks::Admission StagedPacks::admit(uint64_t bytes) {
  const uint64_t metadata = unshipped_metadata_();
  if (disk_cache().make_room(bytes + metadata) || unbounded_) return Admission::granted;
  return disk_cache().held_bytes() + metadata > 0 ? Admission::later : Admission::refused;
}

}  // namespace ckptfs::remote
