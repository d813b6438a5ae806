#include "ckptfs/base/capped_disk.h"

#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <utility>

#include "ckptfs/base/mutex.h"

namespace ckptfs {
namespace {

// A preallocated file takes more than its size. Zero if the file is gone.
int64_t space_of(const std::string& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return 0;
  return std::max<int64_t>(status.st_size, status.st_blocks * 512);
}

// Adds a new file's growth to a counter. Used by one thread at a time, as new files are.
class CountedFile final : public File {
 public:
  CountedFile(std::unique_ptr<File> file, std::atomic<int64_t>& used)
      : file_(std::move(file)), used_(used) {}

  Result<size_t> read_at(uint64_t offset, MutableBytes into) override {
    return file_->read_at(offset, into);
  }
  Status write_at(uint64_t offset, Bytes bytes) override {
    TRY(file_->write_at(offset, bytes));
    return grown_to(offset + bytes.size());
  }
  Status allocate(uint64_t size) override {
    TRY(file_->allocate(size));
    return grown_to(size);
  }
  Status sync() override { return file_->sync(); }
  Result<uint64_t> size() override { return file_->size(); }

 private:
  Status grown_to(uint64_t size) {
    if (size > size_) used_ += static_cast<int64_t>(size - std::exchange(size_, size));
    return {};
  }

  const std::unique_ptr<File> file_;
  std::atomic<int64_t>& used_;
  uint64_t size_ = 0;
};

class CappedDisk final : public Disk {
 public:
  CappedDisk(Disk& disk, std::string folder, uint64_t max_bytes)
      : disk_(disk), folder_(std::move(folder)), max_bytes_(max_bytes) {}

  Result<std::unique_ptr<File>> open(const std::string& path, OpenMode mode) override {
    std::unique_ptr<File> file = TRY(disk_.open(path, mode));
    if (!mode.create) return file;
    return std::make_unique<CountedFile>(std::move(file), used_);
  }
  Status remove(const std::string& path) override {
    Lock not_measuring(mutex_);  // A measurement could subtract the file a second time.
    const int64_t space = space_of(path);
    TRY(disk_.remove(path));
    used_ -= space;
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
    if (now() >= measure_at_.load()) measure();
    const Capacity disk = TRY(disk_.capacity(path));
    const auto used = static_cast<uint64_t>(std::max<int64_t>(used_, 0));
    const Capacity cap{max_bytes_, max_bytes_ - std::min(max_bytes_, used)};
    const uint64_t available = std::min(disk.available_bytes, cap.available_bytes);
    // Both floors hold, so take whichever is nearer.
    const auto floor_of = [&](const Capacity& one) {
      return one.floor() - std::min(one.floor(), one.available_bytes - available);
    };
    return Capacity{std::min(disk.total_bytes, max_bytes_), available,
                    std::max(floor_of(disk), floor_of(cap))};
  }

 private:
  // Takes at most a hundredth of the time.
  void measure() {
    Lock lock(mutex_);
    const Deadline began = now();
    if (began < measure_at_.load()) return;
    const int64_t before = used_;
    int64_t found = 0;
    std::error_code gone;
    for (std::filesystem::recursive_directory_iterator
             next(folder_, std::filesystem::directory_options::skip_permission_denied, gone),
         end;
         !gone && next != end; next.increment(gone)) {
      found += space_of(next->path());
    }
    if (!gone) used_ += found - before;  // Or else a folder went meanwhile.
    measure_at_ = after(std::chrono::milliseconds(200) + 100 * (now() - began));
  }

  Disk& disk_;
  const std::string folder_;
  const uint64_t max_bytes_;
  Mutex mutex_;
  std::atomic<int64_t> used_ = 0;
  std::atomic<Deadline> measure_at_ = Deadline::min();
};

}  // namespace

std::unique_ptr<Disk> capped_disk(Disk& disk, std::string folder, uint64_t max_bytes) {
  return std::make_unique<CappedDisk>(disk, std::move(folder), max_bytes);
}

}  // namespace ckptfs
