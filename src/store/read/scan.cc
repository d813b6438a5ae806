#include "ckptfs/store/scan.h"

namespace ckptfs::store {

Result<formats::Scanner> scan(FileReader& bytes) {
  formats::Scanner scanner;
  while (!scanner.done() && scanner.position() < bytes.size()) {
    const uint64_t offset = scanner.position();
    const uint64_t length = std::min(TRY(end_of_piece(bytes, offset)) - offset, 16 * kKiB);
    scanner.feed(bytes_of(joined(TRY(bytes.read(offset, length)))));
  }
  return scanner;
}

Result<formats::Judgement> judge(FileReader& bytes, std::string_view name, uint64_t writers) {
  const auto read = [&](uint64_t offset, size_t length) -> Result<std::string> {
    return joined(TRY(bytes.read(offset, length)));
  };
  return formats::judge({name, bytes.size(), bytes.data_bytes(), writers, read});
}

}  // namespace ckptfs::store
