#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/element.h"

namespace ckptfs::layout {

struct Tensor {
  std::string name;
  uint64_t offset = 0;
  uint64_t size = 0;
  Element element;
};

// Finds a file's tensors in one forward pass over its headers. It only advises: nothing that it
// makes of a file may change the bytes that come back. Does no I/O. Not thread-safe.
class Scanner {
 public:
  Scanner();
  Scanner(Scanner&&) noexcept;
  Scanner& operator=(Scanner&&) noexcept;
  ~Scanner();

  // True once no more bytes are wanted: the layout is unknown, odd, or read to its end.
  bool done() const;

  // The offset of the next byte wanted. It never goes back, and jumps over tensors.
  uint64_t position() const;

  // Takes any number of the file's bytes from position() on, and moves position() to their end or
  // beyond. The outcome does not depend on how the bytes are divided between calls.
  void feed(Bytes bytes);

  // "torch", "torch-legacy" or "safetensors"; empty while the layout is unknown.
  std::string_view format() const;

  // Ordered by offset, and disjoint. Grows at its end only. Each is here by the time that the
  // byte before it has been fed.
  const std::vector<Tensor>& tensors() const;

  // Whether the layout is known and the bytes fed describe a finished file of this size.
  bool whole(uint64_t file_size) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ckptfs::layout
