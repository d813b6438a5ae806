#include "ckptfs/blob/folder_storage.h"

namespace ckptfs::blob {
namespace {

class FileUpload final : public Upload {
 public:
  FileUpload(Disk& disk, std::string directory, std::unique_ptr<File> file)
      : disk_(disk), directory_(std::move(directory)), file_(std::move(file)) {}

  Status append(Bytes bytes) override {
    TRY(file_->write_at(size_, bytes));
    size_ += bytes.size();
    return {};
  }

  Status get_ahead() override { return file_->sync(); }

  Status finish() override {
    TRY(file_->sync());
    return disk_.sync_directory(directory_);
  }

 private:
  Disk& disk_;
  const std::string directory_;
  const std::unique_ptr<File> file_;
  uint64_t size_ = 0;
};

class FolderStorage final : public Storage {
 public:
  FolderStorage(Disk& disk, std::string directory)
      : disk_(disk), directory_(std::move(directory)) {}

  Result<std::unique_ptr<Upload>> put(const std::string& name) override {
    auto file = TRY(disk_.open(path_of(name), {.create = true, .direct = true}));
    return std::make_unique<FileUpload>(disk_, directory_, std::move(file));
  }

  Result<Bytes> get(const std::string& name, uint64_t offset, size_t length,
                    Buffer& scratch) override {
    // The page cache would cost a copy, and hold each byte a second time.
    const auto file = TRY(disk_.open(path_of(name), {.direct = true}));
    const uint64_t start = round_down(offset, kIoAlignment);
    const MutableBytes blocks = scratch.resize(round_up(offset + length, kIoAlignment) - start);
    if (start + TRY(file->read_at(start, blocks)) < offset + length) {
      return fail(Errc::corrupt, "{} ends before byte {}", path_of(name), offset + length);
    }
    return blocks.subspan(offset - start, length);
  }

  Result<uint64_t> size(const std::string& name) override {
    return TRY(disk_.open(path_of(name), {}))->size();
  }

  Result<std::vector<std::string>> list() override { return disk_.list(directory_); }

  Status remove(const std::string& name) override {
    const Status removed = disk_.remove(path_of(name));
    return removed.is(Errc::not_found) ? Status() : removed;
  }

 private:
  std::string path_of(const std::string& name) const { return directory_ + "/" + name; }

  Disk& disk_;
  const std::string directory_;
};

}  // namespace

std::unique_ptr<Storage> folder_storage(Disk& disk, std::string directory) {
  return std::make_unique<FolderStorage>(disk, std::move(directory));
}

}  // namespace ckptfs::blob
