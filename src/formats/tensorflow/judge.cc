#include "formats/judges.h"
#include "sorted_table.h"

namespace ckptfs::formats {

std::optional<Judgement> judge_tensorflow_index(const FileToJudge& file, Reader& reader) {
  if (!file.name.ends_with(".index") || file.size == 0) return std::nullopt;
  // FAISS and others use the extension too. TensorFlow's first entry has an empty key, and a value
  // that starts with the number of shards.
  const std::string_view head = reader.peek(4);
  const bool is_bundle = head.size() == 4 && head[0] == 0 && head[1] == 0 && head[3] == '\x08';
  reader.seek(file.size - std::min<uint64_t>(file.size, kTableMagic.size()));
  const bool whole = reader.peek(kTableMagic.size()) == kTableMagic;
  if (!whole && !is_bundle) return std::nullopt;
  return Judgement{"tensorflow-index", whole};
}

}  // namespace ckptfs::formats
