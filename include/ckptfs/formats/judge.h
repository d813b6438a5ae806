#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ckptfs/base/result.h"

// Whether a file is whole. A file is called torn only when that is sure; any doubt, and any bound
// that is passed, leaves it without a format. docs/internals/file-formats.md has the formats and
// the bounds.
namespace ckptfs::formats {

struct FileToJudge {
  std::string_view name;  // Its final name. Only an extension may matter (.json, .index, ...).
  uint64_t size = 0;
  uint64_t data_bytes = 0;  // The size, less holes.
  uint64_t writers =
      0;  // N if it is one of N writers' shares (DeepSpeed's NAME.pt-RANK.N), else 0.
  // Up to `length` bytes from `offset`; fewer only at the file's end.
  std::function<Result<std::string>(uint64_t offset, size_t length)> read;
};

struct Judgement {
  std::string_view format;     // Empty if the format is none of those that are judged.
  bool whole = false;          // Means nothing without a format.
  bool holds_tensors = false;  // By its bytes. A torn torch or safetensors file does too.
  bool is_text = false;        // Its start looks like text.
};

Result<Judgement> judge(const FileToJudge& file);  // Fails only if `read` does.

}  // namespace ckptfs::formats
