#include "codec/shape.h"

#include "codec/histogram.h"
#include "codec/sample.h"

namespace ckptfs::codec {
namespace {

constexpr size_t kMinSizeToGuess = kKiB;
// A narrower width wins unless its entropy is over this times the widest's, which sampling noise
// favours.
constexpr float kNarrowerTolerance = 1.02F;
constexpr float kNoiseBits = 0.01F;

// A column is the bytes whose offsets are equal modulo a width.
using Columns = std::array<Histogram, kMaxWidth>;

struct Profile {
  size_t width = 0;
  std::array<float, kMaxWidth> entropies{};
  float mean = 0;

  float below(size_t column) const { return entropies[(column + width - 1) % width]; }
  float drop_at(size_t column) const { return below(column) - entropies[column]; }
};

Profile profile_of(const Columns& columns, size_t width) {
  Profile profile{.width = width};
  for (size_t column = 0; column < width; ++column) {
    profile.entropies[column] = columns[column].entropy();
    profile.mean += profile.entropies[column] / static_cast<float>(width);
  }
  return profile;
}

Profile narrowest_profile(Bytes plain) {
  const Sample sample(plain, kMaxWidth, Transform::none);
  Columns columns;
  for (size_t column = 0; column < kMaxWidth; ++column) columns[column].add(sample.plane(column));

  Profile best = profile_of(columns, kMaxWidth);
  const float limit = best.mean * kNarrowerTolerance + kNoiseBits;
  for (size_t width = kMaxWidth / 2; width > 0; width /= 2) {
    for (size_t column = 0; column < width; ++column) columns[column].add(columns[column + width]);
    const Profile narrower = profile_of(columns, width);
    if (narrower.mean > limit) break;
    best = narrower;
  }
  return best;
}

}  // namespace

Shape guess_shape(Bytes plain) {
  if (plain.size() < kMinSizeToGuess) return {};
  const Profile profile = narrowest_profile(plain);
  if (profile.width == 1) return {};

  // A float's top byte is where the entropy falls furthest. The lowest entropy would mislead: the
  // bottom bytes of a float that was cast up are empty.
  size_t top = 0;
  for (size_t column = 1; column < profile.width; ++column) {
    if (profile.drop_at(column) > profile.drop_at(top)) top = column;
  }
  const auto width = static_cast<uint8_t>(profile.width);
  // Entropy that falls to about zero marks an integer's unused high bytes. Without a transform, the
  // phase only reorders the planes.
  if (profile.entropies[top] < profile.below(top) / 16) return {.width = width};
  return {width, static_cast<uint8_t>((top + 1) % width), Transform::rotate};
}

}  // namespace ckptfs::codec
