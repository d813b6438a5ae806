#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "ckptfs/base/bytes.h"

// The part of zstd's format (RFC 8878) that frames of exponents use.
namespace ckptfs::codec::huffman {

static_assert(std::endian::native == std::endian::little);

// A table of more symbols would itself have to be entropy-coded.
constexpr size_t kSymbols = 129;
constexpr unsigned kMaxBits = 11;
constexpr size_t kMaxBlock = 128 * kKiB;

// The magic number, and a single segment whose size follows in four bytes.
constexpr std::array<uint8_t, 5> kStart = {0x28, 0xb5, 0x2f, 0xfd, 0xa0};
constexpr size_t kBlockHeader = 3, kLiteralsHeader = 5, kJumpTable = 6;
constexpr uint64_t kCompressed = 2;
constexpr uint64_t kLiteralsKind = kCompressed | 3 << 2;  // Four streams, and sizes of 18 bits.

using Lengths = std::array<uint8_t, kSymbols>;

struct Code {
  std::array<uint16_t, kSymbols> bits{};
  Lengths lengths{};
  unsigned longest = 0;
  size_t last_symbol = 0;
};

// The format numbers the longest codes first, and by symbol within a length.
inline Code code_of(const Lengths& lengths) {
  Code code{.lengths = lengths, .longest = *std::max_element(lengths.begin(), lengths.end())};
  std::array<uint16_t, kMaxBits + 1> counts{};
  std::array<uint16_t, kMaxBits + 1> next{};
  for (const uint8_t length : lengths) ++counts[length];
  for (unsigned length = kMaxBits; length > 1; --length) {
    next[length - 1] = static_cast<uint16_t>((next[length] + counts[length]) / 2);
  }
  for (size_t symbol = 0; symbol < kSymbols; ++symbol) {
    if (lengths[symbol] == 0) continue;
    code.bits[symbol] = next[lengths[symbol]]++;
    code.last_symbol = symbol;
  }
  return code;
}

}  // namespace ckptfs::codec::huffman
