#pragma once

#include <array>

#include "ckptfs/formats/scanner.h"
#include "ckptfs/store/file_reader.h"

namespace ckptfs::store {

// Where the largest value is in each of a tensor's first runs of 256. Fine-tuning moves few of
// those, and unrelated tensors agree in one run of 256.
struct Sketch {
  static constexpr size_t kRuns = 16;

  size_t tensor = 0;  // Its index in its file.
  uint64_t kind = 0;  // Its size and type.
  std::array<uint8_t, kRuns> peaks{};

  // A hash of the kind and of the `band`th `runs` peaks.
  uint64_t feature(size_t band, size_t runs) const;
  size_t agreement_with(const Sketch& other) const;
};

// Of at most `most` large tensors of floats, spread over the file. Each costs one chunk's read.
Result<std::vector<Sketch>> sketches_of(FileReader& bytes, std::span<const formats::Tensor> tensors,
                                        size_t most);

// For each of `own`, the tensor of the most alike of `others`, if any is alike.
std::vector<std::optional<size_t>> most_alike(std::span<const Sketch> own,
                                              std::span<const Sketch> others);

}  // namespace ckptfs::store
