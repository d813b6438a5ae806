#include "codec/frequencies.h"

#include <cmath>
#include <numeric>

namespace ckptfs::codec {
namespace {

uint64_t mass_of(uint8_t weight) {
  constexpr std::array<uint64_t, 4> kSteps = {64, 76, 91, 108};
  const unsigned step = (weight - 1U) % 128;
  return weight == 0 ? 0 : kSteps[step % 4] << step / 4;
}

}  // namespace

uint8_t weight_of(uint32_t count) {
  return count == 0 ? 0 : static_cast<uint8_t>(1 + std::lround(4 * std::log2(count)));
}

Frequencies frequencies_from(Bytes weights) {
  Frequencies frequencies{};
  uint64_t total = 0;
  for (const uint8_t weight : weights) total += mass_of(weight);
  if (total == 0) return frequencies;

  // The rare symbols get a slot each, and the others share the rest.
  uint64_t shared_slots = kSlots;
  uint64_t shared_mass = total;
  for (const uint8_t weight : weights) {
    if (weight == 0 || mass_of(weight) * kSlots >= total) continue;
    --shared_slots;
    shared_mass -= mass_of(weight);
  }
  for (size_t symbol = 0; symbol < kSymbols; ++symbol) {
    if (weights[symbol] == 0) continue;
    const uint64_t share =
        (mass_of(weights[symbol]) * shared_slots + shared_mass / 2) / shared_mass;
    frequencies[symbol] = static_cast<uint16_t>(std::max<uint64_t>(share, 1));
  }
  uint32_t sum = std::accumulate(frequencies.begin(), frequencies.end(), 0U);
  for (; sum > kSlots; --sum) --*std::ranges::max_element(frequencies);
  *std::ranges::max_element(frequencies) += static_cast<uint16_t>(kSlots - sum);
  return frequencies;
}

}  // namespace ckptfs::codec
