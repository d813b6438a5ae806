#include "support/faulty_disk.h"

#include <filesystem>

namespace ckptfs::test {
namespace {

class FaultyFile final : public File {
 public:
  FaultyFile(FaultyDisk& disk, std::string path, std::unique_ptr<File> real)
      : disk_(disk), path_(std::move(path)), real_(std::move(real)) {}

  Result<size_t> read_at(uint64_t offset, MutableBytes into) override {
    TRY(disk_.run_hook(FaultyDisk::Call::read, path_));
    return real_->read_at(offset, into);
  }
  Status write_at(uint64_t offset, Bytes bytes) override {
    TRY(disk_.run_hook(FaultyDisk::Call::write, path_));
    return real_->write_at(offset, bytes);
  }
  Status sync() override {
    TRY(disk_.run_hook(FaultyDisk::Call::sync, path_));
    return real_->sync();
  }
  Status allocate(uint64_t size) override { return real_->allocate(size); }
  Result<uint64_t> size() override { return real_->size(); }

 private:
  FaultyDisk& disk_;
  const std::string path_;
  const std::unique_ptr<File> real_;
};

}  // namespace

void FaultyDisk::set_hook(Hook hook) {
  Lock lock(mutex_);
  hook_ = std::move(hook);
}

void FaultyDisk::limit_space(uint64_t bytes, const std::string& directory) {
  Lock lock(mutex_);
  space_ = bytes + bytes_in(directory);
  limited_directory_ = directory;
}

Result<std::unique_ptr<File>> FaultyDisk::open(const std::string& path, OpenMode mode) {
  auto real = TRY(real_.open(path, mode));
  return std::make_unique<FaultyFile>(*this, path, std::move(real));
}

Result<Capacity> FaultyDisk::capacity(const std::string& path) {
  Lock lock(mutex_);
  if (limited_directory_.empty()) return real_.capacity(path);
  return Capacity{space_, space_ - std::min(space_, bytes_in(limited_directory_))};
}

Status FaultyDisk::run_hook(Call call, const std::string& path) {
  Hook hook;
  {
    Lock lock(mutex_);
    hook = hook_;
  }
  return hook ? hook(call, path) : Status();
}

uint64_t bytes_in(const std::string& directory, std::string_view suffix) {
  uint64_t bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    std::error_code gone;
    const uint64_t size = entry.file_size(gone);
    if (!gone && entry.path().native().ends_with(suffix)) bytes += size;
  }
  return bytes;
}

}  // namespace ckptfs::test
