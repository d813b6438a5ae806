#include "codec/delta_model.h"

#include <bit>
#include <cstring>

namespace ckptfs::codec {
namespace {

constexpr size_t kSampleSize = 1024;
// A rank's frequencies take about 50 bytes, which fewer elements than this do not earn back.
constexpr size_t kMinElementsOfARank = 768;

// Returns the bits that differ in any lane, folded into 8 bytes.
uint64_t find_changes(Bytes elements, const uint8_t* base, size_t group_size,
                      std::vector<uint32_t>& groups) {
  uint64_t anywhere = 0;
  for (size_t start = 0; start < elements.size(); start += group_size) {
    uint64_t here = 0;
    for (size_t at = start; at < start + group_size; at += sizeof here) {
      uint64_t ours = 0;
      uint64_t theirs = 0;
      std::memcpy(&ours, &elements[at], sizeof ours);
      std::memcpy(&theirs, base + at, sizeof theirs);
      here |= ours ^ theirs;
    }
    if (here != 0) groups.push_back(static_cast<uint32_t>(start / group_size));
    anywhere |= here;
  }
  return anywhere;
}

// A sorted sample of the base's magnitudes. Of an 8-byte element it takes the high half.
std::vector<uint32_t> sample_magnitudes(const Model& model, const Changes& changes) {
  std::vector<uint32_t> sample(kSampleSize);
  for (size_t i = 0; i < kSampleSize; ++i) {
    const size_t group = changes.groups[i * changes.groups.size() / kSampleSize];
    const size_t lane = i * 13 % kGroupLanes | (model.width == 8 ? 1 : 0);
    std::memcpy(&sample[i], changes.base + (group * kGroupLanes + lane) * model.lane_size(),
                model.lane_size());
    sample[i] &= (1U << (model.lane_bits() - 1)) - 1;
  }
  std::ranges::sort(sample);
  return sample;
}

// The ranks are the base's exponents, wherever its type has those, less the rare ones at each end.
void choose_ranks(Model& model, const Changes& changes) {
  const std::vector<uint32_t> sample = sample_magnitudes(model, changes);
  const size_t elements = changes.groups.size() * kGroupLanes;
  // Zeros are far from every other value, and share the lowest rank.
  const size_t zeros = std::ranges::upper_bound(sample, 0U) - sample.begin();
  const size_t tail = std::max<size_t>(kMinElementsOfARank * kSampleSize / elements, 1);
  if (zeros + 2 * tail >= kSampleSize) return;
  const uint32_t least = sample[zeros + tail];
  const uint32_t most = sample[kSampleSize - 1 - tail];
  const size_t affordable = std::clamp<size_t>(elements / kMinElementsOfARank, 2, kMaxRanks);

  constexpr std::array<uint8_t, 9> kFinestShift = {0, 2, 7, 0, 23, 0, 0, 0, 20};
  model.rank_shift = kFinestShift[model.width];
  while ((most >> model.rank_shift) - (least >> model.rank_shift) >= affordable) ++model.rank_shift;
  model.lowest = least >> model.rank_shift;
  model.ranks = static_cast<uint8_t>((most >> model.rank_shift) - model.lowest + 1);
}

}  // namespace

Model choose_model(Bytes elements, const uint8_t* base, uint8_t width,
                   std::vector<uint32_t>& groups) {
  Model model{.width = width};
  uint64_t differing = find_changes(elements, base, model.group_size(), groups);
  if (groups.empty()) return model;
  for (int bits = 32; bits >= 8 * width; bits /= 2) differing |= differing >> bits;
  model.dropped =
      static_cast<uint8_t>(std::min(std::countr_zero(differing), model.lane_bits() - 2));
  choose_ranks(model, {base, groups});
  return model;
}

}  // namespace ckptfs::codec
