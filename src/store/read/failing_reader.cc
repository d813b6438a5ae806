#include "ckptfs/store/failing_reader.h"

#include "store/model/extent_map.h"

namespace ckptfs::store {
namespace {

class FailingReader final : public FileReader {
 public:
  FailingReader(const FileReader& file, Error error) : file_(file), error_(std::move(error)) {}

  uint64_t size() const override { return file_.size(); }
  uint64_t data_bytes() const override { return file_.data_bytes(); }
  Result<std::vector<SharedBytes>> read(uint64_t, size_t) override { return Failure(error_); }
  ExtentView extents(uint64_t offset, uint64_t length, size_t limit) const override {
    return file_.extents(offset, length, limit);
  }

 private:
  const FileReader& file_;
  const Error error_;
};

}  // namespace

std::unique_ptr<FileReader> failing_reader(const FileReader& file, Error error) {
  return std::make_unique<FailingReader>(file, std::move(error));
}

}  // namespace ckptfs::store
