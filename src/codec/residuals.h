#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "ckptfs/base/bytes.h"

// The vector kernels of deltas. The difference of each element from its base becomes a symbol and
// some raw bits, and 32 interleaved rANS coders take both. docs/internals/codec.md describes the
// stream.
namespace ckptfs::codec {

constexpr size_t kGroupLanes = 32;
constexpr size_t kSymbols = 256;
constexpr int kProbabilityBits = 12;
constexpr uint32_t kSlots = 1U << kProbabilityBits;
constexpr size_t kMaxRanks = 16;
constexpr size_t kMaxContexts = kMaxRanks + 1;

// How differences become symbols, and which of the base's bits choose their frequencies.
struct Model {
  uint8_t width = 1;    // An element of 8 bytes takes two lanes.
  uint8_t dropped = 0;  // Low bits that are the base's in every element.
  // The base's magnitude, shifted right by this, less `lowest`, and clamped, is its rank.
  uint8_t rank_shift = 0;
  uint32_t lowest = 0;
  uint8_t ranks = 1;

  size_t lane_size() const { return width == 8 ? 4 : width; }
  int lane_bits() const { return static_cast<int>(8 * lane_size()); }
  size_t group_size() const { return kGroupLanes * lane_size(); }
  // One for each rank, and one for the low halves of 8-byte elements.
  size_t contexts() const { return ranks + (width == 8 ? 1 : 0); }
};

// Elements and their bases, of which only the groups listed differ.
struct Changes {
  const uint8_t* base = nullptr;
  std::span<const uint32_t> groups;
};

using Counts = std::array<uint32_t, kSymbols>;
// One context's frequencies. They sum to kSlots, or are all zero.
using Frequencies = std::array<uint16_t, kSymbols>;

// The bits below a difference's leading one that its symbol tells.
constexpr int fine_bits(size_t lane_size) { return lane_size == 4 ? 1 : 2; }

inline int raw_bits_after(size_t symbol, const Model& model) {
  return std::max(static_cast<int>(symbol >> (2 + fine_bits(model.lane_size()))) - 1, 0);
}

// `counts` and `frequencies` have an entry for each context.
void count_symbols(const Model& model, const uint8_t* plain, const Changes& changes,
                   std::span<Counts> counts);

// Returns the size used, or nothing if the stream does not fit with some room to spare.
std::optional<size_t> encode_residuals(const Model& model, std::span<const Frequencies> frequencies,
                                       const uint8_t* plain, const Changes& changes,
                                       MutableBytes stream);

// Writes the listed groups only. Safe on any stream; false if it does not end where it should.
bool decode_residuals(const Model& model, std::span<const Frequencies> frequencies, Bytes stream,
                      const Changes& changes, uint8_t* plain);

}  // namespace ckptfs::codec
