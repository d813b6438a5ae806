#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ckptfs/base/buffer.h"
#include "ckptfs/base/result.h"

namespace ckptfs::store {

struct ExtentView;  // Only the store looks inside.

// The bytes of a content, or of a file that is being written. Thread-safe.
class FileReader {
 public:
  virtual ~FileReader() = default;

  virtual uint64_t size() const = 0;
  virtual uint64_t data_bytes() const = 0;  // The size, less holes.
  // Verified bytes, in order, up to the end of the file. Reads ahead.
  virtual Result<std::vector<SharedBytes>> read(uint64_t offset, size_t length) = 0;
  // The first `limit` extents of a range.
  virtual ExtentView extents(uint64_t offset, uint64_t length, size_t limit) const = 0;
};

// Where the chunk or hole at `offset` ends. Reading up to there decodes one chunk at most.
Result<uint64_t> end_of_piece(const FileReader& file, uint64_t offset);
// The first offset from `from` on that holds data, if any does.
Result<std::optional<uint64_t>> next_data(const FileReader& file, uint64_t from);
// The first offset from `from` on that is in a hole, or else the size.
Result<uint64_t> next_hole(const FileReader& file, uint64_t from);
// Reads only where the two files do not share their chunks.
Result<bool> have_same_bytes(FileReader& file, uint64_t offset, FileReader& other,
                             uint64_t other_offset, uint64_t length);

}  // namespace ckptfs::store
