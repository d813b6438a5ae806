#include "pack_cache.h"

#include <algorithm>
#include <deque>

#include "ckptfs/blob/folder_storage.h"
#include "ckptfs/kv/tables.h"
#include "ckptfs/store/packs.h"
#include "ckptfs/store/rebuild.h"
#include "remote/replica/log_format.h"

namespace ckptfs::remote {
namespace {

constexpr uint64_t kPieceSize = Downloader::kPieceSize;

class HeldUpload final : public blob::Upload {
 public:
  HeldUpload(std::unique_ptr<blob::Upload> file, PackCache& cache, std::string name)
      : file_(std::move(file)), cache_(cache), name_(std::move(name)) {}

  Status append(Bytes bytes) override {
    cache_.note_writing();
    size_ += bytes.size();
    hash_ = extend_pack_hash(hash_, bytes);
    return file_->append(bytes);
  }

  Status get_ahead() override { return file_->get_ahead(); }

  Status finish() override {
    TRY(file_->finish());
    cache_.note_writing();
    cache_.disk_cache().add(name_, size_, DiskCache::State::held, hash_);
    return {};
  }

 private:
  const std::unique_ptr<blob::Upload> file_;
  PackCache& cache_;
  const std::string name_;
  uint64_t size_ = 0;
  uint64_t hash_ = 0;
};

// Reads the bucket's copy of all that has one. It keeps the last few stretches in memory.
class Origin final : public blob::Storage {
 public:
  Origin(PackCache& cache, Downloader& downloader) : cache_(cache), downloader_(downloader) {}

  Result<Bytes> get(const std::string& name, uint64_t offset, size_t length,
                    Buffer& scratch) override {
    if (cache_.disk_cache().find(name) == DiskCache::State::held)
      return cache_.get(name, offset, length, scratch);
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

  Result<std::unique_ptr<blob::Upload>> put(const std::string& name) override {
    return cache_.put(name);
  }
  Result<uint64_t> size(const std::string& name) override { return cache_.size(name); }
  Result<std::vector<std::string>> list() override { return cache_.list(); }
  Status remove(const std::string& name) override { return cache_.remove(name); }

 private:
  static constexpr size_t kStretches = 12;  // More than a chain of deltas has links.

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

State state_of(const Connection& connection, const DiskCache& disk_cache) {
  const blob::Traffic& traffic = connection.traffic();
  return {.url = connection.config().location(),
          .encrypted = !connection.config().key_file.empty(),
          .cache_size = disk_cache.capacity(),
          .cached_bytes = disk_cache.bytes(),
          .uploaded_bytes = traffic.sent_bytes,
          .downloaded_bytes = traffic.received_bytes,
          .puts = traffic.puts,
          .gets = traffic.gets,
          .lists = traffic.lists,
          .deletes = traffic.deletes};
}

PackCache::PackCache(const Local& local, Connection& connection,
                     std::function<uint64_t()> unshipped_metadata)
    : local_(local),
      unshipped_metadata_(std::move(unshipped_metadata)),
      files_(blob::folder_storage(local.disk, local.folder.packs_path())),
      disk_cache_(local.disk, local.folder.packs_path(), local.space),
      downloader_(local.disk, disk_cache_, connection) {}

Status PackCache::open(const Unshipped& unshipped, uint64_t capacity) {
  TRY(store::check_not_rolled_back(local_.engine, *files_));
  std::vector<std::string> names = TRY(files_->list());
  std::ranges::sort(names);
  for (const std::string& name : names) {
    const std::optional<PackId> whole = store::pack_named(name);
    const std::optional<PackId> id =
        whole ? whole : store::pack_named(name.substr(0, name.rfind('.')));
    if (!id) continue;
    if (whole && unshipped.contains(*id)) {
      disk_cache_.add(name, TRY(files_->size(name)), DiskCache::State::held);
    } else if (local_.folder.is_shared() || TRY(local_.engine.get(key_of(kv::Table::pack, *id)))) {
      disk_cache_.add(name, TRY(files_->size(name)), DiskCache::State::cached);
    } else {
      TRY(files_->remove(name));
    }
  }
  const uint64_t half = (TRY(local_.space.capacity()).available_bytes + disk_cache_.bytes()) / 2;
  disk_cache_.set_capacity(capacity > 0 ? capacity : std::max(half, kMinCacheSize));
  disk_cache_.make_room(0);
  return {};
}

Result<std::unique_ptr<blob::Upload>> PackCache::put(const std::string& name) {
  return std::make_unique<HeldUpload>(TRY(files_->put(name)), *this, name);
}

Result<Bytes> PackCache::get(const std::string& name, uint64_t offset, size_t length,
                             Buffer& scratch) {
  if (disk_cache_.find(name) != DiskCache::State::absent) {
    Result<Bytes> bytes = files_->get(name, offset, length, scratch);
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

// One that is held stays: the bucket may yet stop at a moment that has it.
Status PackCache::remove(const std::string& name) {
  const bool unfinished = disk_cache_.find(name) == DiskCache::State::absent;
  disk_cache_.drop(name);
  return unfinished ? files_->remove(name) : Status();
}

bool PackCache::holds(const std::string& name, uint64_t offset) {
  return disk_cache_.find(name) != DiskCache::State::absent ||
         disk_cache_.find(Downloader::piece_name(name, offset)) != DiskCache::State::absent;
}

void PackCache::expect(const std::string& name, uint64_t offset, size_t length) {
  if (disk_cache_.find(name) != DiskCache::State::absent) return;
  for (uint64_t at = round_down(offset, kPieceSize); at < offset + length; at += kPieceSize) {
    downloader_.expect(name, at);
  }
}

bool PackCache::make_room(uint64_t bytes) {
  return disk_cache_.make_room(bytes + unshipped_metadata_()) || unbounded_;
}

bool PackCache::is_draining() { return disk_cache_.held_bytes() + unshipped_metadata_() > 0; }

std::unique_ptr<blob::Storage> PackCache::origin() {
  return std::make_unique<Origin>(*this, downloader_);
}

}  // namespace ckptfs::remote
