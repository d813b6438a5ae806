#pragma once

#include "ckptfs/layout/judge.h"
#include "ckptfs/layout/scanner.h"
#include "ckptfs/store/draft.h"

namespace ckptfs::store {

// Reads the file's headers, and none of its tensors.
Result<layout::Scanner> scan(Draft& bytes);

// Whether the file is whole. layout::FileToJudge explains the last two.
Result<layout::Judgement> judge(Draft& bytes, std::string_view name, uint64_t writers);

}  // namespace ckptfs::store
