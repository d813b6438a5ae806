#include "uploader.h"

#include "ckptfs/base/log.h"
#include "ckptfs/store/packs.h"
#include "log_format.h"

namespace ckptfs::remote {
namespace {

constexpr unsigned kSenders = 8;
constexpr unsigned kRemovers = 4;
constexpr size_t kMaxQueuedRemovals = 1 << 20;

// Short enough that a follower is at most 5 seconds behind a job that never stops saving.
constexpr std::chrono::seconds kLongestYield{3};

}  // namespace

Uploader::Uploader(PackCache& cache, kv::Engine& records, const LoadGauge& load,
                   Connection& connection, RetryLoop& retries)
    : cache_(cache),
      records_(records),
      load_(load),
      connection_(connection),
      retries_(retries),
      senders_("ckptfs-upload", kSenders, ThreadPool::Priority::lowest),
      removers_("ckptfs-remove", kRemovers) {}

void Uploader::upload(NewPack pack, bool may_be_there) {
  ++uploading_;
  senders_.submit([this, pack, may_be_there, given = now()] {
    yield_to_saves(given);
    Buffer memory;
    {
      Lock lock(mutex_);
      if (!spare_buffers_.empty()) {
        memory = std::move(spare_buffers_.back());
        spare_buffers_.pop_back();
      }
    }
    uint64_t size = 0;
    const bool sent = retries_.retry([&]() -> Status {
      size = TRY(send(pack, may_be_there, memory));
      return {};
    });
    Lock lock(mutex_);
    if (sent) uploaded_.emplace(pack.id, size);
    held_uploaded_bytes_ += size;
    spare_buffers_.push_back(std::move(memory));
    if (--uploading_ == 0) spare_buffers_.clear();
  });
}

// Uploads take the disk and the CPU from a save, and it is the save that training waits for.
void Uploader::yield_to_saves(Deadline given) {
  const DiskCache& disk_cache = cache_.disk_cache();
  while (hurried_.load() < given && disk_cache.held_bytes() < disk_cache.capacity() / 2 &&
         now() < given + kLongestYield && load_.is_saving() &&
         connection_.stop().sleep(LoadGauge::kQuiet / 20)) {
  }
}

Result<uint64_t> Uploader::send(NewPack wanted, bool may_be_there, Buffer& memory) {
  const std::string name = store::pack_name(wanted.id);
  store::PackStore& files = cache_.local_files();
  const Result<uint64_t> size = files.size(wanted.id);
  if (size.is(Errc::not_found)) return send_damaged(wanted, memory);
  const Result<Bytes> pack = files.get(wanted.id, 0, TRY(size), memory);
  if (pack.is(Errc::corrupt) || extend_pack_hash(0, TRY(pack)) != wanted.hash)
    return send_damaged(wanted, memory);
  TRY(create(name, *pack, may_be_there));
  return pack->size();
}

Status Uploader::create(const std::string& name, Bytes pack, bool may_be_there) {
  Status outcome = may_be_there ? compare(name, pack) : Status();
  if (!may_be_there || outcome.is(Errc::not_found))
    outcome = connection_.bucket().create(kPackFolder + name, pack);
  return outcome.is(Errc::exists) ? compare(name, pack) : outcome;
}

Result<uint64_t> Uploader::send_damaged(NewPack wanted, Buffer& memory) {
  const std::string name = store::pack_name(wanted.id);
  store::PackStore& files = cache_.local_files();
  std::string theirs;
  const Status read = connection_.bucket().read(kPackFolder + name, 0, kMaxObjectSize, theirs);
  if (read && extend_pack_hash(0, bytes_of(theirs)) == wanted.hash) return theirs.size();
  if (!read.is(Errc::not_found)) TRY(read);

  const uint64_t size =
      TRY(store::recorded_size(records_, wanted.id)).value_or(files.size(wanted.id).value_or(0));
  const Result<store::MendedPack> left = store::read_and_mend(files, wanted.id, size, memory);
  if (!left && !left.is(Errc::not_found)) return Failure(left.error());
  const Bytes pack = left ? left->bytes : Bytes();
  if (extend_pack_hash(0, pack) == wanted.hash) {
    TRY(create(name, pack, read.has_value()));
    log::warning("{} was damaged here before its upload, and its parity has mended it", name);
    ++mended_packs_;
    return size;
  }
  // Its sound chunks are worth having, and every chunk is verified when it is read.
  if (!pack.empty() && !read) {
    const Status made = connection_.bucket().create(kPackFolder + name, pack);
    if (!made.is(Errc::exists)) TRY(made);
  }
  for (uint64_t old = newest_lost_;
       old < wanted.id.value && !newest_lost_.compare_exchange_weak(old, wanted.id.value);) {
  }
  TRY(store::flag_damaged_pack(records_, wanted.id));
  log::error("{} was lost or damaged here before its upload; ckptfs check names the files in it",
             name);
  return pack.size();
}

Status Uploader::compare(const std::string& name, Bytes pack) {
  return TRY(holds_pack(connection_.bucket(), name, pack)) ? Status() : retries_.fence();
}

bool Uploader::has_uploaded(PackId id) const {
  Lock lock(mutex_);
  return uploaded_.contains(id);
}

void Uploader::release(PackId id) {
  cache_.disk_cache().release(store::pack_name(id));
  Lock lock(mutex_);
  if (const auto pack = uploaded_.extract(id)) held_uploaded_bytes_ -= pack.mapped();
}

// A pack whose removal is dropped here is set aside after the next opening.
void Uploader::remove(PackId id) {
  const std::string name = store::pack_name(id);
  cache_.disk_cache().drop(name);
  if (removers_.unfinished() >= kMaxQueuedRemovals || id.value < newest_lost_) return;
  removers_.submit([this, name] {
    retries_.retry_housekeeping([&] { return connection_.bucket().remove(kPackFolder + name); });
  });
}

}  // namespace ckptfs::remote
