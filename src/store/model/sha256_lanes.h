#pragma once

#include <span>

#include "ckptfs/base/hash.h"

// SHA-256 of several messages side by side, which OpenSSL has no call for.
namespace ckptfs::store {

struct Sha256Lanes {
  const char* name;
  size_t lanes;
  size_t fewest;  // With fewer messages, a narrower kernel is faster.
  // Hashes up to `lanes` messages that lie end to end, each `size` bytes long, a multiple of 64.
  void (*hash)(const uint8_t* messages, size_t size, std::span<Digest> digests);
};

// The kernels that this CPU can run. Empty except on x86-64.
std::span<const Sha256Lanes> usable_sha256_lanes();

// The usable kernels that beat the narrower ones and OpenSSL on this CPU, widest first.
std::span<const Sha256Lanes> fastest_sha256_lanes();

}  // namespace ckptfs::store
