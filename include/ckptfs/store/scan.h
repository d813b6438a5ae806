#pragma once

#include "ckptfs/formats/judge.h"
#include "ckptfs/formats/scanner.h"
#include "ckptfs/store/file_reader.h"

namespace ckptfs::store {

// Reads the file's headers, and none of its tensors.
Result<formats::Scanner> scan(FileReader& bytes);

// Whether the file is whole. See formats::FileToJudge for `name` and `writers`.
Result<formats::Judgement> judge(FileReader& bytes, std::string_view name, uint64_t writers);

}  // namespace ckptfs::store
