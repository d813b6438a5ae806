#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ckptfs/base/result.h"

// Decides whether a file is whole or torn. A file is called torn only when that is certain: in
// doubt, or beyond a bound, it gets no format. docs/internals/file-formats.md has the formats and
// the bounds.
namespace ckptfs::formats {

struct FileToJudge {
  std::string_view name;  // Only the extension matters (.json, .index, ...).
  uint64_t size = 0;
  uint64_t data_bytes = 0;  // The size, less holes.
  uint64_t writers = 0;     // N if N writers each hold a part (DeepSpeed's NAME.pt-RANK.N), else 0.
  // Up to `length` bytes from `offset`; fewer only at the file's end.
  std::function<Result<std::string>(uint64_t offset, size_t length)> read;
};

struct Judgement {
  std::string_view format;     // Empty if the format is none of those that are judged.
  bool whole = false;          // Means nothing without a format.
  bool holds_tensors = false;  // Judged by content; also true of torn tensor files.
  bool is_text = false;        // The file's first bytes look like text.
};

Result<Judgement> judge(const FileToJudge& file);  // Fails only if `read` does.

}  // namespace ckptfs::formats
