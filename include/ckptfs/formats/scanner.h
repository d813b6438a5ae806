#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/element.h"
#include "ckptfs/formats/view.h"

namespace ckptfs::formats {

// The size of a tensor that stands for all the rest of its file.
constexpr uint64_t kToEndOfFile = uint64_t{1} << 61;

struct Tensor {
  std::string name;
  uint64_t offset = 0;
  uint64_t size = 0;  // May reach past the end of the file.
  Element element;
};

// Finds a file's tensors in one forward pass over its headers. The result is only a hint for
// chunking: a wrong one must never change the bytes that are read back. Does no I/O. Not
// thread-safe.
class Scanner {
 public:
  Scanner();
  Scanner(Scanner&&) noexcept;
  Scanner& operator=(Scanner&&) noexcept;
  ~Scanner();

  // One that also lists views().
  static Scanner describing();

  // True once no more bytes are wanted: the file is not understood, or has been read to its end.
  bool done() const;

  // The offset of the next byte wanted. It never goes back, and jumps over tensors.
  uint64_t position() const;

  // Takes any number of the file's bytes from position() on, and moves position() to their end or
  // beyond. The outcome does not depend on how the bytes are divided between calls.
  void feed(Bytes bytes);

  // "torch", "torch-legacy" or "safetensors": the formats that mark a file as part of a checkpoint,
  // and for which whole() works. Otherwise empty, even if there are tensors.
  std::string_view format() const;

  // Whether format() is empty and will stay so. For most files the first kProbeSize bytes decide.
  bool is_unjudged() const;
  static constexpr size_t kProbeSize = 2 * kKiB;

  // Whether the tensors' names come from the file, and no parse error has cut the list short.
  bool names_tensors() const;

  // Ordered by offset, disjoint, and only appended to. A tensor is listed by the time that the byte
  // before it has been fed.
  const std::vector<Tensor>& tensors() const;

  // None if the file is not understood, or its format's types and shapes are not read.
  std::optional<std::vector<View>> take_views();

  // Whether there is a format and the bytes fed describe a finished file of this size.
  bool whole(uint64_t file_size) const;

  // Whether a legacy torch file of this size has all of its pickles and then one writer's even
  // share of the storages. None unless those pickles have been fed.
  std::optional<bool> whole_share(uint64_t file_size, uint64_t writers) const;

  // An estimate, on the high side.
  uint64_t memory() const;
  // Frees all memory, and is done. It keeps the format, and the size at which the file is whole if
  // it knew that, but no tensor.
  void give_up();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ckptfs::formats
