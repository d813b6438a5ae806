#include "ckptfs/store/pack_store.h"
#include "ckptfs/store/packs.h"

namespace ckptfs::store {
namespace {

class PackFile final : public PackWriter {
 public:
  PackFile(Disk& disk, std::string directory, std::unique_ptr<File> file)
      : disk_(disk), directory_(std::move(directory)), file_(std::move(file)) {}

  Status append(Bytes bytes) override {
    TRY(file_->write_at(size_, bytes));
    size_ += bytes.size();
    return {};
  }

  Status sync_ahead() override { return file_->sync(); }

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

class LocalPacks final : public PackStore {
 public:
  LocalPacks(Disk& disk, std::string directory, const DiskSpace& space)
      : disk_(disk), directory_(std::move(directory)), space_(space) {}

  Result<std::unique_ptr<PackWriter>> put(PackId id) override {
    auto file = TRY(disk_.open(path_of(id), {.create = true, .direct = true}));
    return std::make_unique<PackFile>(disk_, directory_, std::move(file));
  }

  Result<Bytes> get(PackId id, uint64_t offset, size_t length, Buffer& scratch) override {
    // The page cache would cost a copy, and hold each byte a second time.
    const auto file = TRY(disk_.open(path_of(id), {.direct = true}));
    const uint64_t start = round_down(offset, kIoAlignment);
    const MutableBytes blocks = scratch.resize(round_up(offset + length, kIoAlignment) - start);
    const Result<size_t> count = file->read_at(start, blocks);
    if (count.is(Errc::io))
      return fail(Errc::corrupt, "{}", count.error().message);  // A bad sector.
    if (start + TRY(count) < offset + length) {
      return fail(Errc::corrupt, "{} ends before byte {}", path_of(id), offset + length);
    }
    return blocks.subspan(offset - start, length);
  }

  Result<uint64_t> size(PackId id) override { return TRY(disk_.open(path_of(id), {}))->size(); }

  Result<std::vector<PackId>> list() override { return packs_named(TRY(disk_.list(directory_))); }

  Status remove(PackId id) override {
    const Status removed = disk_.remove(path_of(id));
    return removed.is(Errc::not_found) ? Status() : removed;
  }

  Result<Capacity> capacity() override { return space_.capacity(); }

 private:
  std::string path_of(PackId id) const { return directory_ + "/" + pack_name(id); }

  Disk& disk_;
  const std::string directory_;
  const DiskSpace& space_;
};

}  // namespace

std::unique_ptr<PackStore> local_packs(Disk& disk, std::string directory, const DiskSpace& space) {
  return std::make_unique<LocalPacks>(disk, std::move(directory), space);
}

}  // namespace ckptfs::store
