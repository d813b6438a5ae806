#pragma once

#include "ckptfs/formats/scanner.h"
#include "ckptfs/store/deltas.h"
#include "sketch.h"
#include "store/write/buffered_writer.h"

namespace ckptfs::store {

// Where a saved file's tensors and chunks are.
struct FileMap {
  // Slices beyond this many are left out of the map.
  static constexpr size_t kMaxSlices = 1 << 20;

  struct Slice {
    uint64_t offset = 0;
    uint32_t length = 0;
    uint32_t skip = 0;
    Digest digest;

    uint64_t end() const { return offset + length; }
  };

  static Result<FileMap> of(ChunkCache& cache, LoadGauge& load, const SavedFile& file);

  // The slices that end after `offset`.
  std::span<const Slice> from(uint64_t offset) const;

  ContentPtr content;
  std::unique_ptr<FileReader> bytes;
  std::vector<formats::Tensor> tensors;  // None reaches past the end.
  std::vector<Sketch> sketches;          // If there are any, tensors are matched by them.
  std::vector<Slice> slices;
};

}  // namespace ckptfs::store
