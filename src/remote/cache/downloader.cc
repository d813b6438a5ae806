#include "downloader.h"

#include <algorithm>

#include "ckptfs/base/cancellation.h"
#include "remote/replica/log_format.h"

namespace ckptfs::remote {
namespace {

constexpr unsigned kFetchers = 16;
constexpr size_t kMaxPrefetches = 256;

}  // namespace

Downloader::Downloader(Disk& disk, DiskCache& disk_cache, Connection& connection)
    : disk_(disk),
      disk_cache_(disk_cache),
      connection_(connection),
      fetchers_("ckptfs-download", kFetchers, ThreadPool::Priority::batch) {}

std::string Downloader::piece_name(const std::string& pack, uint64_t offset) {
  return fmt::format("{}.{}", pack, offset / kPieceSize);
}

Status Downloader::read(const std::string& pack, uint64_t offset, MutableBytes into) {
  const std::string piece = piece_name(pack, offset);
  Status present;
  if (disk_cache_.find(piece) == DiskCache::State::absent) {
    if (Cancellation::of_this_thread().is_cancelled())
      return fail(Errc::unavailable, "{} is not cached", pack);
    present = download(pack, offset, /*wait=*/true);
  }
  if (present.is(Errc::unavailable) || present.is(Errc::not_found)) return present;
  if (present) {
    const auto file = disk_.open(disk_cache_.path_of(piece), {});
    if (file && (*file)->read_at(offset % kPieceSize, into).value_or(0) == into.size()) return {};
    disk_cache_.drop(piece);
  }
  // Bypass the cache: it has no room, or the piece is damaged in the bucket or on disk.
  std::string bytes;
  TRY(fetch(pack, offset, into.size(), into.size(), bytes));
  std::ranges::copy(bytes_of(bytes), into.begin());
  return {};
}

void Downloader::prefetch(const std::string& pack, uint64_t offset) {
  const std::string piece = piece_name(pack, offset);
  if (disk_cache_.find(piece) != DiskCache::State::absent) return;
  Lock lock(mutex_);
  // Limit prefetches to half the cache, so that they do not evict each other.
  const uint64_t room =
      disk_cache_.capacity() - std::min(disk_cache_.capacity(), disk_cache_.held_bytes());
  if (downloads_.size() >= std::min(kMaxPrefetches, room / kPieceSize / 2)) return;
  if (!downloads_.emplace(piece, std::make_shared<Download>()).second) return;
  fetchers_.submit([this, pack, offset] { (void)download(pack, offset, /*wait=*/false); });
}

// The first caller does the download, so that a reader does not queue behind prefetches.
Status Downloader::download(const std::string& pack, uint64_t offset, bool wait) {
  const std::string piece = piece_name(pack, offset);
  std::shared_ptr<Download> download;
  {
    Lock lock(mutex_);
    if (!wait && !downloads_.contains(piece)) return {};
    download = downloads_.try_emplace(piece, std::make_shared<Download>()).first->second;
    if (std::exchange(download->started, true)) {
      while (wait && !download->outcome) finished_.wait(mutex_);
      return download->outcome.value_or(Status());
    }
  }
  ++running_;
  Status outcome;
  if (disk_cache_.find(piece) == DiskCache::State::absent) outcome = fetch_into_cache(pack, offset);
  --running_;
  Lock lock(mutex_);
  download->outcome = outcome;
  downloads_.erase(piece);
  if (downloads_.empty()) spare_buffers_.resize(std::min<size_t>(spare_buffers_.size(), 2));
  finished_.notify_all();
  return outcome;
}

Status Downloader::fetch_into_cache(const std::string& pack, uint64_t offset) {
  if (!disk_cache_.make_room(running_ * kPieceSize))
    return fail(Errc::no_space, "the cache is full");
  std::string bytes;
  {
    Lock lock(mutex_);
    if (!spare_buffers_.empty()) {
      bytes = std::move(spare_buffers_.back());
      spare_buffers_.pop_back();
    }
  }
  TRY(fetch(pack, round_down(offset, kPieceSize), 1, kPieceSize, bytes));

  // Not synced: a piece torn by a power cut fails a chunk's hash, and is fetched again.
  const std::string piece = piece_name(pack, offset);
  const auto file = disk_.open(disk_cache_.path_of(piece), {.create = true});
  if (!file || !(*file)->write_at(0, bytes_of(bytes))) {
    (void)disk_.remove(disk_cache_.path_of(piece));
    return fail(Errc::no_space, "the cache cannot be written");
  }
  disk_cache_.add(piece, bytes.size(), DiskCache::State::cached);
  Lock lock(mutex_);
  spare_buffers_.push_back(std::move(bytes));
  return {};
}

Status Downloader::fetch(const std::string& pack, uint64_t offset, size_t least, size_t limit,
                         std::string& into) {
  Status outcome = connection_.patient_bucket().read(kPackFolder + pack, offset, limit, into);
  if (outcome && into.size() >= least) return {};
  if (outcome)
    outcome = fail(Errc::corrupt, "{} in the bucket ends before byte {}", pack, offset + least);
  if (outcome.is(Errc::not_found) || outcome.is(Errc::corrupt)) {
    // It counts as damage only if this is the right bucket.
    const Status right = connection_.verify();
    if (right) return outcome;
    outcome = right;
  }
  return fail(Errc::unavailable, "cannot download {}: {}", pack, outcome.error().message);
}

}  // namespace ckptfs::remote
