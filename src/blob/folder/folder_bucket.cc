#include "ckptfs/blob/folder_bucket.h"

#include <algorithm>

#include "ckptfs/base/buffer.h"

namespace ckptfs::blob {
namespace {

std::string parent_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

class FolderBucket final : public Bucket {
 public:
  FolderBucket(Disk& disk, std::string directory) : disk_(disk), directory_(std::move(directory)) {}

  Status create(const std::string& name, Bytes bytes) override {
    const std::string path = directory_ + "/" + name;
    const bool aligned =
        (reinterpret_cast<uintptr_t>(bytes.data()) | bytes.size()) % kIoAlignment == 0;
    const OpenMode mode{.create = true, .direct = aligned};
    Result<std::unique_ptr<File>> file = disk_.open(path, mode);
    if (file.is(Errc::not_found)) {
      if (const Status made = disk_.make_directory(parent_of(path)); !made.is(Errc::exists))
        TRY(made);
      TRY(disk_.sync_directory(parent_of(parent_of(path))));
      file = disk_.open(path, mode);
    }
    if (!file) return Failure(file.error());
    Status written = (*file)->write_at(0, bytes);
    if (written) written = (*file)->sync();
    if (written) return disk_.sync_directory(parent_of(path));
    (void)disk_.remove(path);
    return written;
  }

  Status overwrite(const std::string& name, Bytes bytes) override {
    return replace_file(disk_, directory_ + "/" + name, text_of(bytes));
  }

  Status read(const std::string& name, uint64_t offset, size_t limit, std::string& into) override {
    const auto file = TRY(disk_.open(directory_ + "/" + name, {}));
    const uint64_t size = TRY(file->size());
    into.resize(std::min<uint64_t>(limit, size - std::min(size, offset)));
    into.resize(TRY(file->read_at(offset, {reinterpret_cast<uint8_t*>(into.data()), into.size()})));
    return {};
  }

  Result<uint64_t> size(const std::string& name) override {
    return TRY(disk_.open(directory_ + "/" + name, {}))->size();
  }

  Result<std::vector<std::string>> list(const std::string& folder) override {
    Result<std::vector<std::string>> names = disk_.list(directory_ + "/" + folder);
    if (names.is(Errc::not_found)) return std::vector<std::string>();
    if (names) std::ranges::sort(*names);
    return names;
  }

  Status remove(const std::string& name) override {
    const Status removed = disk_.remove(directory_ + "/" + name);
    return removed.is(Errc::not_found) ? Status() : removed;
  }

 private:
  Disk& disk_;
  const std::string directory_;
};

}  // namespace

std::unique_ptr<Bucket> folder_bucket(Disk& disk, std::string directory) {
  return std::make_unique<FolderBucket>(disk, std::move(directory));
}

}  // namespace ckptfs::blob
