#include "sketch.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <unordered_map>

#include "ckptfs/base/little_endian.h"
#include "ckptfs/base/wire.h"

namespace ckptfs::store {
namespace {

constexpr size_t kRunLength = 256;
constexpr uint64_t kMinTensorSize = Sketch::kRuns * kRunLength * sizeof(double);
constexpr size_t kLeastAgreement = 6;
// Within one pair of files, a feature this short is rare enough.
constexpr size_t kRunsPerBand = 2;
constexpr size_t kMostPerFeature = 8;

// Without their signs, floats are in the order of their bits.
uint8_t peak_of(Bytes run, size_t width) {
  const auto size_at = [&](size_t i) {
    return little_endian(run, i * width, width) << (65 - 8 * width);
  };
  size_t peak = 0;
  for (size_t i = 1; i < kRunLength; ++i) {
    if (size_at(i) > size_at(peak)) peak = i;
  }
  return static_cast<uint8_t>(peak);
}

}  // namespace

uint64_t Sketch::feature(size_t band, size_t runs) const {
  const Bytes some = Bytes(peaks).subspan(band * runs, runs);
  return fast_hash(bytes_of(WireWriter().byte(width).varint(band).raw(text_of(some)).take()));
}

size_t Sketch::agreement_with(const Sketch& other) const {
  return std::transform_reduce(peaks.begin(), peaks.end(), other.peaks.begin(), size_t{0},
                               std::plus(), std::equal_to());
}

Result<std::vector<Sketch>> sketches_of(FileReader& bytes, std::span<const formats::Tensor> tensors,
                                        size_t most, Places places) {
  std::vector<size_t> large;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].element.is_float && tensors[i].size >= kMinTensorSize) large.push_back(i);
  }
  const size_t count = std::min(most, large.size());
  std::vector<Sketch> sketches;
  for (size_t k = 0; k < count; ++k) {
    const size_t index = large[k * large.size() / count];
    const formats::Tensor& tensor = tensors[index];
    const uint8_t width = tensor.element.width;
    const size_t run = kRunLength * width;
    const uint64_t parts =
        places == Places::start
            ? 1
            : std::bit_floor(std::min<uint64_t>(8, tensor.size / (Sketch::kRuns * run)));
    for (uint64_t part = 0; part < parts; ++part) {
      Sketch sketch{index, tensor.offset + tensor.size / width * part / parts * width, width};
      const std::string values = joined(TRY(bytes.read(sketch.offset, Sketch::kRuns * run)));
      for (size_t i = 0; i < Sketch::kRuns; ++i)
        sketch.peaks[i] = peak_of(bytes_of(values).subspan(i * run, run), width);
      // Zeros, masks and other patterns are alike in every model.
      if (std::ranges::count(sketch.peaks, sketch.peaks[0]) < std::ssize(sketch.peaks))
        sketches.push_back(sketch);
    }
  }
  return sketches;
}

std::vector<const Sketch*> most_alike(std::span<const Sketch> own, std::span<const Sketch> others) {
  constexpr size_t kBands = Sketch::kRuns / kRunsPerBand;
  std::unordered_map<uint64_t, std::vector<const Sketch*>> by_feature;
  for (const Sketch& other : others) {
    for (size_t band = 0; band < kBands; ++band) {
      std::vector<const Sketch*>& alike = by_feature[other.feature(band, kRunsPerBand)];
      if (alike.size() < kMostPerFeature) alike.push_back(&other);
    }
  }
  std::vector<const Sketch*> found;
  for (const Sketch& sketch : own) {
    found.emplace_back();
    size_t best = kLeastAgreement - 1;
    for (size_t band = 0; band < kBands; ++band) {
      for (const Sketch* other : by_feature[sketch.feature(band, kRunsPerBand)]) {
        if (sketch.agreement_with(*other) <= best) continue;
        best = sketch.agreement_with(*other);
        found.back() = other;
      }
    }
  }
  return found;
}

}  // namespace ckptfs::store
