#pragma once

#include "ckptfs/base/buffer.h"
#include "ckptfs/tensors/catalog.h"

// Reading boxes of strided tensors in bounded memory.
namespace ckptfs::tensors {

// These give UINT64_MAX for what does not fit.
uint64_t count_of(const Shape& shape);
// From the first item to the last, both included.
uint64_t span_of(const Shape& shape, const Shape& strides);

Shape row_major(const Shape& shape);

// The dimension along which the box reaches furthest. It must have more than one item.
size_t widest(const Shape& shape, const Shape& strides);

// Not thread-safe.
class BoxReader {
 public:
  explicit BoxReader(const std::vector<Source>& sources) : sources_(sources) {}

  // The items in row-major order, valid until the next call. The box lies within the piece.
  Result<Bytes> read(const Piece& piece, size_t item_size, const Shape& origin, const Shape& shape);

 private:
  struct Copy {
    File& file;
    size_t item_size;
    const Shape& from_strides;
    Shape to_strides;
  };

  Status gather(const Copy& copy, uint64_t offset, Shape& shape, uint8_t* to);

  const std::vector<Source>& sources_;
  std::vector<std::pair<size_t, std::unique_ptr<File>>> open_;
  Buffer items_;
  Buffer span_;
};

}  // namespace ckptfs::tensors
