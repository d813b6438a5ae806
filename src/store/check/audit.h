#pragma once

#include <unordered_map>

#include "store/model/records.h"

namespace ckptfs::store {

// See Inspector::audit().
Result<std::vector<std::string>> audit_references(
    kv::Reader& reader, std::unordered_map<ContentId, uint64_t> content_counts);

}  // namespace ckptfs::store
