#include "formats/judges.h"

namespace ckptfs::formats {

// The superblock records where the file ends, and from version 3 on whether a writer has it open.
std::optional<Judgement> judge_hdf5(const FileToJudge& file, Reader& reader) {
  constexpr size_t kSuperblockSize = 64;
  const std::string_view head = reader.peek(kSuperblockSize);
  if (!head.starts_with("\x89HDF\r\n\x1a\n")) return std::nullopt;
  if (head.size() < kSuperblockSize) return Judgement{"hdf5", false, true};
  const uint8_t version = head[8];
  const uint8_t address_width = head[version < 2 ? 13 : 9];
  if (version > 3 || address_width != sizeof(uint64_t)) return Judgement{.holds_tensors = true};
  const uint64_t end = little_endian(head, version == 0 ? 40 : version == 1 ? 44 : 28, 8);
  return Judgement{"hdf5", end == file.size && (version < 3 || head[11] == 0), true};
}

}  // namespace ckptfs::formats
