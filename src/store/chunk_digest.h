#pragma once

#include "ckptfs/base/hash.h"

namespace ckptfs::store {

// How many leaves are hashed at once. The digest is the same with each.
enum class Lanes { one, sse, avx2, avx512 };

bool can_use(Lanes lanes);
Lanes fastest_lanes();

// A chunk's name: the SHA-256 of the SHA-256s of its leaves. One SHA-256 of it all would be a
// single chain of steps, which a CPU runs at half the speed. Thread-safe.
Digest chunk_digest(Bytes plain, Lanes lanes = fastest_lanes());

}  // namespace ckptfs::store
