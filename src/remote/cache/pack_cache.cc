#include "pack_cache.h"

#include <algorithm>
#include <deque>

#include "ckptfs/kv/tables.h"
#include "ckptfs/store/pack_store.h"
#include "ckptfs/store/packs.h"
#include "ckptfs/store/rebuild.h"
#include "remote/replica/log_format.h"

namespace ckptfs::remote {
namespace {

constexpr uint64_t kPieceSize = Downloader::kPieceSize;

// Reads the bucket's copy of every uploaded pack. Keeps the last few ranges in memory.
class Origin final : public store::PackReader {
 public:
  Origin(PackCache& cache, Downloader& downloader) : cache_(cache), downloader_(downloader) {}

  Result<Bytes> get(PackId id, uint64_t offset, size_t length, Buffer& scratch) override {
    const std::string name = store::pack_name(id);
    if (cache_.disk_cache().find(name) == DiskCache::State::held)
      return cache_.get(id, offset, length, scratch);
    Lock lock(mutex_);
    auto found = std::ranges::find_if(recent_, [&](const Stretch& it) {
      return it.name == name && it.offset <= offset &&
             offset + length <= it.offset + it.bytes.size();
    });
    if (found == recent_.end()) {
      Stretch stretch{name, offset};
      const size_t limit = std::max<size_t>(length, 2 * kPieceSize);
      Status fetched = downloader_.fetch(name, offset, length, limit, stretch.bytes);
      if (fetched.is(Errc::corrupt))
        fetched = downloader_.fetch(name, offset, length, length, stretch.bytes);
      TRY(fetched);
      if (recent_.size() == kStretches) recent_.pop_front();
      found = recent_.insert(recent_.end(), std::move(stretch));
    }
    const MutableBytes out = scratch.resize(length);
    std::ranges::copy(bytes_of(found->bytes).subspan(offset - found->offset, length), out.begin());
    return out;
  }

 private:
  static constexpr size_t kStretches = 12;  // More than the length of a delta chain.

  struct Stretch {
    std::string name;
    uint64_t offset = 0;
    std::string bytes;
  };

  PackCache& cache_;
  Downloader& downloader_;
  Mutex mutex_;
  std::deque<Stretch> recent_ GUARDED_BY(mutex_);
};

}  // namespace

PackCache::PackCache(const Local& local, Connection& connection)
    : local_(local),
      connection_(connection),
      files_(store::local_packs(local.disk, local.packs_path, local.space)),
      disk_cache_(local.disk, local.packs_path, local.space),
      downloader_(local.disk, disk_cache_, connection) {}

Status PackCache::open(uint64_t capacity, const StateOf& state_of) {
  std::vector<std::string> names = TRY(local_.disk.list(local_.packs_path));
  std::ranges::sort(names);
  for (const std::string& name : names) {
    const std::optional<PackId> whole = store::pack_named(name);
    const std::optional<PackId> id =
        whole ? whole : store::pack_named(name.substr(0, name.rfind('.')));
    if (!id) continue;
    const std::string path = disk_cache_.path_of(name);
    if (const DiskCache::State state = TRY(state_of(*id, !whole));
        state == DiskCache::State::absent) {
      if (!whole) TRY(local_.disk.remove(path));
    } else {
      disk_cache_.add(name, TRY(TRY(local_.disk.open(path, {}))->size()), state);
    }
  }
  const uint64_t half = (TRY(local_.space.capacity()).available_bytes + disk_cache_.bytes()) / 2;
  disk_cache_.set_capacity(capacity > 0 ? capacity : std::max(half, kMinCacheSize));
  disk_cache_.make_room(0);
  return {};
}

Result<Bytes> PackCache::get(PackId id, uint64_t offset, size_t length, Buffer& scratch) {
  const std::string name = store::pack_name(id);
  if (disk_cache_.find(name) != DiskCache::State::absent) {
    Result<Bytes> bytes = files_->get(id, offset, length, scratch);
    if (bytes || disk_cache_.find(name) == DiskCache::State::held) return bytes;
    disk_cache_.drop(name);
  }
  const MutableBytes out = scratch.resize(length);
  for (size_t done = 0; done < length;) {
    const size_t part =
        std::min<uint64_t>(length - done, kPieceSize - (offset + done) % kPieceSize);
    TRY(downloader_.read(name, offset + done, out.subspan(done, part)));
    done += part;
  }
  return out;
}

bool PackCache::is_cached(PackId id, uint64_t offset) {
  const std::string name = store::pack_name(id);
  return disk_cache_.find(name) != DiskCache::State::absent ||
         disk_cache_.find(Downloader::piece_name(name, offset)) != DiskCache::State::absent;
}

void PackCache::prefetch(PackId id, uint64_t offset, size_t length) {
  const std::string name = store::pack_name(id);
  if (disk_cache_.find(name) != DiskCache::State::absent) return;
  for (uint64_t at = round_down(offset, kPieceSize); at < offset + length; at += kPieceSize) {
    downloader_.prefetch(name, at);
  }
}

bool PackCache::drop_cached(PackId id) {
  disk_cache_.drop(store::pack_name(id));
  return true;
}

std::shared_ptr<store::PackReader> PackCache::origin() {
  return std::make_shared<Origin>(*this, downloader_);
}

State PackCache::state() const {
  const blob::Traffic& traffic = connection_.traffic();
  return {.url = connection_.config().location(),
          .encrypted = !connection_.config().key_file.empty(),
          .cache_size = disk_cache_.capacity(),
          .cached_bytes = disk_cache_.bytes(),
          .uploaded_bytes = traffic.sent_bytes,
          .downloaded_bytes = traffic.received_bytes,
          .puts = traffic.puts,
          .gets = traffic.gets,
          .lists = traffic.lists,
          .deletes = traffic.deletes};
}

}  // namespace ckptfs::remote
