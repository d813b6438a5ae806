#pragma once

#include <cstdint>

namespace ckptfs::kv {

// How far the bucket is from having some records as they are now, in numbers of commits.
struct UploadPosition {
  static constexpr uint64_t kNotDurable = UINT64_MAX;  // Their commit has no number yet.

  uint64_t needed = 0;  // Once this one is shipped, the bucket has them.
  uint64_t shipped = 0;

  bool is_reached() const { return needed <= shipped; }
};

}  // namespace ckptfs::kv
