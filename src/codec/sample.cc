#include "codec/sample.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "codec/histogram.h"

namespace ckptfs::codec {
namespace {

constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

// Above this share of one byte, Huffman's floor of a bit a byte is most of its output.
constexpr float kNearlyEmpty = 0.92F;
// Coding a plane must save this many bits a byte to be worth the time.
constexpr float kMinSavedBits = 0.2F;
// Short chance matches make level 1 worse than plain Huffman, by about this many bits a byte.
constexpr float kMatchPenaltyBits = 0.4F;
// Text has more entropy than this, and masks have less.
constexpr float kMinTextBits = 3;
constexpr float kMinMatches = 4;
constexpr float kFrameOverheadBytes = 20;

// One stretch from each equal part, at an irregular place in it: a fixed step would keep hitting
// the same columns of a matrix.
void gather(Bytes elements, size_t width, uint8_t* into) {
  constexpr size_t kStretches = Sample::kMaxCount / Sample::kStretchLength;
  const size_t part_length = elements.size() / width / kStretches;
  const size_t places = part_length - Sample::kStretchLength + 1;
  const size_t stretch_size = Sample::kStretchLength * width;
  for (size_t part = 0; part < kStretches; ++part) {
    const size_t place = (part * part * kGoldenRatio >> 32) * places >> 32;
    std::memcpy(into + part * stretch_size, &elements[(part * part_length + place) * width],
                stretch_size);
  }
}

// Counts of words: eight neighbouring bytes, at every offset within each stretch.
struct Words {
  size_t total = 0;
  size_t runs = 0;     // One byte eight times.
  size_t repeats = 0;  // Any other word that was seen before.
};

Words count_words(Bytes sample) {
  constexpr int kSlotBits = 10;
  std::array<uint64_t, 1 << kSlotBits> seen{};
  Words words;
  for (; sample.size() >= Sample::kStretchLength; sample = sample.subspan(Sample::kStretchLength)) {
    for (size_t at = 0; at + sizeof(uint64_t) <= Sample::kStretchLength; ++at) {
      uint64_t word = 0;
      std::memcpy(&word, &sample[at], sizeof word);
      uint64_t& slot = seen[word * kGoldenRatio >> (64 - kSlotBits)];
      const bool is_run = word == std::rotl(word, 8);
      ++words.total;
      words.runs += is_run;
      words.repeats += !is_run && slot == word;
      slot = word;
    }
  }
  return words;
}

// The runs and repeats beyond what the same bytes would show in random order.
float real_matches(const Words& words, const Histogram::Summary& bytes) {
  const auto total = static_cast<float>(words.total);
  const float four_pairs = bytes.pair_odds * bytes.pair_odds * bytes.pair_odds * bytes.pair_odds;
  const float chance_runs = total * bytes.octet_odds;
  const float chance_repeats = total * total / 2 * four_pairs * four_pairs;
  return std::max(0.0F, static_cast<float>(words.runs) - chance_runs) +
         std::max(0.0F, static_cast<float>(words.repeats) - chance_repeats);
}

Histogram::Summary summary_of(Bytes sample) {
  Histogram histogram;
  histogram.add(sample);
  return histogram.summary();
}

Compressibility weigh(Bytes sample, const Histogram::Summary& bytes, size_t plane_size) {
  if (bytes.top_share > kNearlyEmpty) return Compressibility::repetitive;

  const Words words = count_words(sample);
  const float matches = real_matches(words, bytes);
  const float overhead_bytes = kFrameOverheadBytes + static_cast<float>(bytes.distinct) / 2;
  const float huffman_bits =
      std::max(bytes.entropy, 1.0F) + 8 * overhead_bytes / static_cast<float>(plane_size);
  if (huffman_bits > 8 - kMinSavedBits) {
    return matches >= kMinMatches ? Compressibility::repetitive : Compressibility::incompressible;
  }
  const bool matches_pay =
      matches * huffman_bits > kMatchPenaltyBits * static_cast<float>(words.total);
  return matches_pay ? Compressibility::repetitive : Compressibility::skewed;
}

}  // namespace

Sample::Sample(Bytes elements, size_t width, Transform transform)
    : count_(std::min(elements.size() / width, kMaxCount)) {
  std::array<uint8_t, kMaxCount * kMaxWidth> gathered;
  const uint8_t* source = elements.data();
  if (count_ == kMaxCount) {
    gather(elements, width, gathered.data());
    source = gathered.data();
  }
  if (width == 1) {
    std::copy_n(source, count_, planes_[0].data());
    return;
  }
  MutablePlanes planes{};
  for (size_t index = 0; index < width; ++index) planes[index] = planes_[index].data();
  split(source, count_, width, transform, planes);
}

Compressibility assess_plane(Bytes sample, size_t plane_size) {
  return weigh(sample, summary_of(sample), plane_size);
}

Compressibility assess_chunk(Bytes plain) {
  const Sample sample(plain, 1, Transform::none);
  const Histogram::Summary bytes = summary_of(sample.plane(0));
  const Compressibility kind = weigh(sample.plane(0), bytes, plain.size());
  // The repeats of text are too far apart for a sample to show. If these are 8-bit weights
  // instead, level 1 finds no matches and soon stops looking.
  return kind == Compressibility::skewed && bytes.entropy > kMinTextBits
             ? Compressibility::repetitive
             : kind;
}

}  // namespace ckptfs::codec
