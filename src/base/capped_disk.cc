#include "ckptfs/base/capped_disk.h"

#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <functional>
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

// What new files report.
struct Tally {
  std::atomic<int64_t> used = 0;
  std::function<void()> on_full;

  template <class Outcome>
  Outcome watch(Outcome outcome) {
    if (outcome.is(Errc::no_space)) on_full();
    return outcome;
  }
};

// Adds a new file's growth to the tally. Used by one thread at a time, as new files are.
class CountedFile final : public File {
 public:
  CountedFile(std::unique_ptr<File> file, Tally& tally) : file_(std::move(file)), tally_(tally) {}

  Result<size_t> read_at(uint64_t offset, MutableBytes into) override {
    return file_->read_at(offset, into);
  }
  Status write_at(uint64_t offset, Bytes bytes) override {
    TRY(tally_.watch(file_->write_at(offset, bytes)));
    return grown_to(offset + bytes.size());
  }
  Status allocate(uint64_t size) override {
    TRY(tally_.watch(file_->allocate(size)));
    return grown_to(size);
  }
  Status flush() override { return tally_.watch(file_->flush()); }
  Status sync() override { return tally_.watch(file_->sync()); }
  Result<uint64_t> size() override { return file_->size(); }

 private:
  Status grown_to(uint64_t size) {
    if (size > size_) tally_.used += static_cast<int64_t>(size - std::exchange(size_, size));
    return {};
  }

  const std::unique_ptr<File> file_;
  Tally& tally_;
  uint64_t size_ = 0;
};

class CappedDisk final : public Disk {
 public:
  CappedDisk(Disk& disk, std::string folder, uint64_t max_bytes)
      : disk_(disk), folder_(std::move(folder)), max_bytes_(max_bytes) {
    tally_.on_full = [this] { learn_quota(); };
  }

  Result<std::unique_ptr<File>> open(const std::string& path, OpenMode mode) override {
    std::unique_ptr<File> file = TRY(tally_.watch(disk_.open(path, mode)));
    if (!mode.create) return file;
    return std::make_unique<CountedFile>(std::move(file), tally_);
  }
  Status remove(const std::string& path) override {
    if (limit() == kNoCap) return disk_.remove(path);  // Learning a quota measures anew.
    Lock not_measuring(mutex_);  // A measurement could subtract the file a second time.
    const int64_t space = space_of(path);
    TRY(disk_.remove(path));
    tally_.used -= space;
    return {};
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
    if (now() >= measure_at_.load()) measure();
    const Capacity disk = TRY(disk_.capacity(path));
    const Capacity cap{max_bytes, max_bytes - std::min(max_bytes, used())};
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
  uint64_t used() const { return static_cast<uint64_t>(std::max<int64_t>(tally_.used, 0)); }

  void learn_quota() {
    if (disk_.capacity(folder_).value_or(Capacity()).available_bytes < 2 * kProbeSize) return;
    measure_at_ = Deadline::min();
    measure();
    probe_at_ = after(kProbeInterval);
    if (quota_.exchange(used()) == kNoCap)
      log::warning("a quota stops {} at {}", folder_, format_size(used()));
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
  void measure() {
    Lock lock(mutex_);
    const Deadline began = now();
    if (began < measure_at_.load()) return;
    const int64_t before = tally_.used;
    int64_t found = 0;
    std::error_code gone;
    for (std::filesystem::recursive_directory_iterator
             next(folder_, std::filesystem::directory_options::skip_permission_denied, gone),
         end;
         !gone && next != end; next.increment(gone)) {
      found += space_of(next->path());
    }
    if (!gone) tally_.used += found - before;  // Or else a folder went meanwhile.
    measure_at_ = after(std::chrono::milliseconds(200) + 100 * (now() - began));
  }

  Disk& disk_;
  const std::string folder_;
  const uint64_t max_bytes_;
  Mutex mutex_;
  Tally tally_;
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
