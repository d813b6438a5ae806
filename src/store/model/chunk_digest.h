#pragma once

#include "ckptfs/base/hash.h"
#include "sha256_lanes.h"

namespace ckptfs::store {

// A chunk's identity: the SHA-256 of the SHA-256s of its 16 KiB leaves. Leaves can be hashed in
// parallel lanes, about twice as fast as one SHA-256 of the whole chunk. Thread-safe.
Digest chunk_digest(Bytes plain, std::span<const Sha256Lanes> kernels = fastest_sha256_lanes());

}  // namespace ckptfs::store
