// XXH3 for CPUs with AVX2. The library is often built without its own dispatch, and so for SSE2.
#define XXH_INLINE_ALL
#include "hash_avx2.h"

#include <xxhash.h>

namespace ckptfs {

uint64_t fast_hash_avx2(const void* bytes, size_t size) { return XXH3_64bits(bytes, size); }

}  // namespace ckptfs
