#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/element.h"

namespace ckptfs::formats {

// The size of a tensor that stands for all the rest of its file.
constexpr uint64_t kToEndOfFile = uint64_t{1} << 61;

struct Tensor {
  std::string name;
  uint64_t offset = 0;
  uint64_t size = 0;  // May reach past the end of the file.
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

  // "torch", "torch-legacy" or "safetensors": the formats that mark a file as a checkpoint's, and
  // can tell whether it is whole. Otherwise empty, even if there are tensors.
  std::string_view format() const;

  // Whether format() is empty and is not going to be set. The first kProbeSize bytes tell that of
  // most files.
  bool is_unjudged() const;
  static constexpr size_t kProbeSize = 2 * kKiB;

  // Whether the tensors have names from the file, and nothing odd has ended their list early.
  bool names_tensors() const;

  // Ordered by offset, and disjoint. Grows at its end only. Each is here by the time that the
  // byte before it has been fed.
  const std::vector<Tensor>& tensors() const;

  // Whether there is a format and the bytes fed describe a finished file of this size.
  bool whole(uint64_t file_size) const;

  // Whether a legacy torch file of this size has all of its pickles and then one writer's even
  // share of the storages. None unless those pickles have been fed.
  std::optional<bool> whole_share(uint64_t file_size, uint64_t writers) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ckptfs::formats
