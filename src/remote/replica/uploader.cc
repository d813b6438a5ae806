#include "uploader.h"

#include "ckptfs/store/packs.h"
#include "log_format.h"

namespace ckptfs::remote {
namespace {

constexpr unsigned kSenders = 8;
constexpr unsigned kRemovers = 4;
constexpr size_t kMaxQueuedRemovals = 1 << 20;

constexpr std::chrono::seconds kLongestYield{10};

}  // namespace

Uploader::Uploader(PackCache& cache, const LoadGauge& load, Connection& connection,
                   RetryLoop& retries)
    : cache_(cache),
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
  if (size.is(Errc::not_found)) return do_without(wanted);
  const Bytes pack = TRY(files.get(wanted.id, 0, TRY(size), memory));
  if (extend_pack_hash(0, pack) != wanted.hash) return do_without(wanted);
  Status outcome = may_be_there ? compare(name, pack) : Status();
  if (!may_be_there || outcome.is(Errc::not_found)) {
    outcome = connection_.bucket().create(kPackFolder + name, pack);
  }
  TRY(outcome.is(Errc::exists) ? compare(name, pack) : outcome);
  return pack.size();
}

// The local pack is lost or damaged. Unless the bucket has it, stop: its commit would lack data.
Result<uint64_t> Uploader::do_without(NewPack wanted) {
  const std::string name = store::pack_name(wanted.id);
  std::string theirs;
  const Status read = connection_.bucket().read(kPackFolder + name, 0, kMaxObjectSize, theirs);
  if (read && extend_pack_hash(0, bytes_of(theirs)) == wanted.hash) return theirs.size();
  if (!read.is(Errc::not_found)) TRY(read);
  return fail(Errc::corrupt,
              "{} was lost or damaged here before it was uploaded, so the bucket stays at the "
              "moment before it; "
              "ckptfs recover into a new folder, and copy what is newer from this mount",
              name);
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

// A removal that is dropped here is done by free_strays() after the next opening.
void Uploader::remove(PackId id) {
  const std::string name = store::pack_name(id);
  cache_.disk_cache().drop(name);
  if (removers_.unfinished() >= kMaxQueuedRemovals) return;
  removers_.submit([this, name] {
    retries_.retry_housekeeping([&] { return connection_.bucket().remove(kPackFolder + name); });
  });
}

}  // namespace ckptfs::remote
