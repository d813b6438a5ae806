#pragma once

#include <array>

#include "ckptfs/formats/scanner.h"
#include "ckptfs/store/file_reader.h"

namespace ckptfs::store {

// Where the largest value is in each of 16 runs of 256, from one place in a tensor on. Fine-tuning
// moves few of those, and unrelated tensors agree in one run of 256.
struct Sketch {
  static constexpr size_t kRuns = 16;

  size_t tensor = 0;    // Its index in its file.
  uint64_t offset = 0;  // In the file.
  uint8_t width = 0;
  std::array<uint8_t, kRuns> peaks{};

  // A hash of the width and of the `band`th `runs` peaks.
  uint64_t feature(size_t band, size_t runs) const;
  size_t agreement_with(const Sketch& other) const;
};

// Where in each tensor. Its shards over 2, 4 or 8 ranks begin at its eighths.
enum class Places { start, eighths };

// Of at most `most` large tensors of floats, spread over the file. Each place costs a chunk's read.
Result<std::vector<Sketch>> sketches_of(FileReader& bytes, std::span<const formats::Tensor> tensors,
                                        size_t most, Places places);

// For each of `own`, the most alike of `others`, or null if none is alike.
std::vector<const Sketch*> most_alike(std::span<const Sketch> own, std::span<const Sketch> others);

}  // namespace ckptfs::store
