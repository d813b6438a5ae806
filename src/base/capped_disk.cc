#include "ckptfs/base/capped_disk.h"

#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <functional>
#include <map>
#include <utility>

#include "ckptfs/base/log.h"
#include "ckptfs/base/mutex.h"
#include "ckptfs/base/units.h"

namespace ckptfs {
namespace {

// A preallocated file takes more than its size. Zero if the file is gone.
int64_t space_of(const std::string& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return 0;
  return std::max<int64_t>(status.st_size, status.st_blocks * 512);
}

constexpr uint64_t kNoCap = UINT64_MAX;
// Room for a probe of this size lifts a quota. It is also less than statvfs() must show before a
// failed write is put down to one.
constexpr uint64_t kProbeSize = 128 * kMiB;
constexpr std::chrono::seconds kProbeInterval{10};

// The folder's size: what was last measured, and what new files have reported since.
class Tally {
 public:
  uint64_t used() const { return static_cast<uint64_t>(std::max<int64_t>(used_, 0)); }
  void subtract(int64_t bytes) { used_ -= bytes; }

  void note_growth(const std::filesystem::path& path, uint64_t from, uint64_t to) {
    Lock lock(mutex_);
    if (is_measuring_) open_before_.emplace(path, from);
    open_[path] = to;
    used_ += static_cast<int64_t>(to - from);
  }
  void note_close(const std::filesystem::path& path) {
    Lock lock(mutex_);
    open_.erase(path);
  }

  // Corrects the tally, and returns the space that the files take. A write in progress shows in its
  // file before it is reported, so open files count as they had reported when the walk began.
  uint64_t measure(const std::string& folder) {
    int64_t correction = -begin_measuring();
    int64_t found = 0;
    std::error_code gone;
    for (std::filesystem::recursive_directory_iterator
             next(folder, std::filesystem::directory_options::skip_permission_denied, gone),
         end;
         !gone && next != end; next.increment(gone)) {
      const int64_t space = space_of(next->path());
      found += space;
      Lock lock(mutex_);
      const auto open = open_before_.find(next->path());
      correction += open == open_before_.end() ? space : static_cast<int64_t>(open->second);
    }
    Lock lock(mutex_);
    is_measuring_ = false;
    if (gone) return used();  // A folder went meanwhile.
    used_ += correction;
    return static_cast<uint64_t>(found);
  }

 private:
  int64_t begin_measuring() {
    Lock lock(mutex_);
    is_measuring_ = true;
    open_before_ = open_;
    return used_;
  }

  using Sizes = std::map<std::filesystem::path, uint64_t>;

  std::atomic<int64_t> used_ = 0;
  Mutex mutex_;
  Sizes open_ GUARDED_BY(mutex_);
  Sizes open_before_ GUARDED_BY(mutex_);
  bool is_measuring_ GUARDED_BY(mutex_) = false;
};

// Runs calls that take space. If one finds none, `on_full` is told how many bytes had been removed
// in all when it began.
struct FullDiskWatch {
  std::atomic<uint64_t> removed = 0;
  std::function<void(uint64_t removed_before)> on_full;

  template <class Call>
  auto operator()(const Call& call) {
    const uint64_t removed_before = removed;
    auto outcome = call();
    if (outcome.is(Errc::no_space)) on_full(removed_before);
    return outcome;
  }
};

// Adds a new file's growth to the tally. Used by one thread at a time, as new files are.
class CountedFile final : public File {
 public:
  CountedFile(std::unique_ptr<File> file, const std::string& path, Tally& tally,
              FullDiskWatch& watch)
      : file_(std::move(file)), path_(path), tally_(tally), watch_(watch) {
    tally_.note_growth(path_, 0, 0);
  }
  ~CountedFile() override { tally_.note_close(path_); }

  Result<size_t> read_at(uint64_t offset, MutableBytes into) override {
    return file_->read_at(offset, into);
  }
  Status write_at(uint64_t offset, Bytes bytes) override {
    return watch_([&] { return count(file_->write_at(offset, bytes), offset + bytes.size()); });
  }
  Status allocate(uint64_t size) override {
    return watch_([&] { return count(file_->allocate(size), size); });
  }
  Status flush() override {
    return watch_([&] { return file_->flush(); });
  }
  Status sync() override {
    return watch_([&] { return file_->sync(); });
  }
  Result<uint64_t> size() override { return file_->size(); }

 private:
  Status count(Status status, uint64_t end) {
    // A failed write may have been done in part.
    const uint64_t size = status ? end : file_->size().value_or(0);
    if (size > size_) tally_.note_growth(path_, std::exchange(size_, size), size);
    return status;
  }

  const std::unique_ptr<File> file_;
  const std::filesystem::path path_;
  Tally& tally_;
  FullDiskWatch& watch_;
  uint64_t size_ = 0;
};

class CappedDisk final : public Disk {
 public:
  CappedDisk(Disk& disk, std::string folder, uint64_t max_bytes)
      : disk_(disk), folder_(std::move(folder)), max_bytes_(max_bytes) {
    watch_.on_full = [this](uint64_t removed_before) { learn_quota(removed_before); };
  }

  Result<std::unique_ptr<File>> open(const std::string& path, OpenMode mode) override {
    std::unique_ptr<File> file = TRY(watch_([&] { return disk_.open(path, mode); }));
    if (!mode.create) return file;
    return std::make_unique<CountedFile>(std::move(file), path, tally_, watch_);
  }
  Status remove(const std::string& path) override {
    if (!has_measured_) return remove_and_count(path);
    Lock not_measuring(mutex_);  // A measurement could subtract the file a second time.
    return remove_and_count(path);
  }
  Status rename(const std::string& from, const std::string& to) override {
    return disk_.rename(from, to);
  }
  Status make_directory(const std::string& path) override { return disk_.make_directory(path); }
  Status sync_directory(const std::string& path) override { return disk_.sync_directory(path); }
  Result<std::vector<std::string>> list(const std::string& directory) override {
    return disk_.list(directory);
  }

  Result<Capacity> capacity(const std::string& path) override {
    if (quota_ != kNoCap && now() >= probe_at_.load()) probe();
    const uint64_t max_bytes = limit();
    if (max_bytes == kNoCap) return disk_.capacity(path);
    if (now() >= measure_at_.load()) {
      Lock lock(mutex_);
      if (now() >= measure_at_.load()) measure();
    }
    const Capacity disk = TRY(disk_.capacity(path));
    const Capacity cap{max_bytes, max_bytes - std::min(max_bytes, tally_.used())};
    const uint64_t available = std::min(disk.available_bytes, cap.available_bytes);
    // Both floors hold, so take whichever is nearer.
    const auto floor_of = [&](const Capacity& one) {
      return one.floor() - std::min(one.floor(), one.available_bytes - available);
    };
    return Capacity{std::min(disk.total_bytes, max_bytes), available,
                    std::max(floor_of(disk), floor_of(cap))};
  }

 private:
  uint64_t limit() const { return std::min<uint64_t>(max_bytes_, quota_); }

  Status remove_and_count(const std::string& path) {
    const int64_t space = space_of(path);
    removals_begun_ += space;
    Status status = disk_.remove(path);
    watch_.removed += space;
    if (status) tally_.subtract(space);
    return status;
  }

  void learn_quota(uint64_t removed_before) {
    if (disk_.capacity(folder_).value_or(Capacity()).available_bytes < 2 * kProbeSize) return;
    Lock lock(mutex_);
    const uint64_t found = measure();
    // Other threads meet the same limit and free space at once. That does not make it any lower.
    const uint64_t at_most = found + (removals_begun_ - removed_before);
    const uint64_t quota = std::clamp<uint64_t>(quota_, found, at_most);
    probe_at_ = after(kProbeInterval);
    if (quota_.exchange(quota) == kNoCap)
      log::warning("a quota stops {} at {}", folder_, format_size(quota));
  }

  void probe() {
    if (probe_at_.exchange(after(kProbeInterval)) > now()) return;
    Lock not_measuring(mutex_);
    const std::string path = folder_ + "/reserve.probe";
    const auto file = disk_.open(path, {.create = true});
    const bool fits = file && fill(**file, kProbeSize);
    (void)disk_.remove(path);
    if (fits) quota_ = kNoCap;
  }

  // Takes at most a hundredth of the time.
  uint64_t measure() REQUIRES(mutex_) {
    has_measured_ = true;
    const Deadline began = now();
    const uint64_t found = tally_.measure(folder_);
    measure_at_ = after(std::chrono::milliseconds(200) + 100 * (now() - began));
    return found;
  }

  Disk& disk_;
  const std::string folder_;
  const uint64_t max_bytes_;
  Mutex mutex_;
  Tally tally_;
  FullDiskWatch watch_;
  std::atomic<bool> has_measured_ = false;
  std::atomic<uint64_t> removals_begun_ = 0;  // In bytes. Ahead of watch_.removed while one runs.
  std::atomic<uint64_t> quota_ = kNoCap;
  std::atomic<Deadline> probe_at_ = Deadline::min();
  std::atomic<Deadline> measure_at_ = Deadline::min();
};

}  // namespace

std::unique_ptr<Disk> capped_disk(Disk& disk, std::string folder,
                                  std::optional<uint64_t> max_bytes) {
  return std::make_unique<CappedDisk>(disk, std::move(folder), max_bytes.value_or(kNoCap));
}

}  // namespace ckptfs
