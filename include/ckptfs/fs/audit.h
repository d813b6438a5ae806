#pragma once

#include <unordered_map>

#include "ckptfs/fs/records.h"

namespace ckptfs::fs {

struct Audit {
  std::vector<std::string> problems;
  std::vector<kv::Engine::Body> mends;  // Repairs for the problems that are only wrong counts.
  std::unordered_map<ContentId, uint64_t> content_references;
};

// Checks that inodes and directory entries agree. Nothing may change them meanwhile.
Result<Audit> audit(kv::Reader& reader);

}  // namespace ckptfs::fs
