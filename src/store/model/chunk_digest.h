#pragma once

#include "ckptfs/base/hash.h"
#include "sha256_lanes.h"

namespace ckptfs::store {

// A chunk's name: the SHA-256 of the SHA-256s of its leaves. One SHA-256 of it all would be a
// single chain of steps, which a CPU runs at half the speed. Thread-safe.
Digest chunk_digest(Bytes plain, std::span<const Sha256Lanes> kernels = fastest_sha256_lanes());

}  // namespace ckptfs::store
