#pragma once

#include <array>
#include <cstring>
#include <functional>
#include <string>

#include "ckptfs/base/bytes.h"

namespace ckptfs {

struct Digest {
  std::array<uint8_t, 32> bytes{};

  bool operator==(const Digest&) const = default;
};

Digest sha256(Bytes bytes);

// XXH3, 64 bits. Detects corruption, but is too weak to identify data.
uint64_t fast_hash(Bytes bytes);

std::string to_hex(Bytes bytes);
std::string from_hex(std::string_view hex);  // Stops at the first pair that is not hexadecimal.

void fill_random(MutableBytes bytes);

}  // namespace ckptfs

template <>
struct std::hash<ckptfs::Digest> {
  size_t operator()(const ckptfs::Digest& digest) const noexcept {
    size_t prefix = 0;
    std::memcpy(&prefix, digest.bytes.data(), sizeof prefix);
    return prefix;
  }
};
