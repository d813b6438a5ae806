#pragma once

#include <cstddef>
#include <cstdint>

namespace ckptfs {

uint64_t fast_hash_avx2(const void* bytes, size_t size);

}  // namespace ckptfs
