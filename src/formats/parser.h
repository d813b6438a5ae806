#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "ckptfs/formats/scanner.h"
#include "input.h"

// What the Scanner asks of a format.
namespace ckptfs::formats {

constexpr size_t kSignatureSize = 16;
constexpr size_t kMaxTensors = 1 << 16;
constexpr size_t kMaxNameSize = 512;

enum class Step {
  advanced,
  starved,   // A peek failed. The same step is tried again when more bytes have come.
  finished,  // The findings are final.
  unknown,   // The file cannot be judged: it is not understood, or it exceeds a bound.
  declined,  // It is for a later format with the same signature. Nothing may have been consumed.
};

inline Step advanced_if(bool understood) { return understood ? Step::advanced : Step::unknown; }

struct Findings {
  bool recognised = false;
  bool named = false;                   // Some tensor was added with a name.
  std::vector<Tensor> tensors;          // None is empty.
  std::optional<uint64_t> whole_size;   // Absent while the file lacks something at any size.
  std::optional<uint64_t> padded_size;  // Is whole too, in a format whose last padding is optional.
  uint64_t least_size = 0;  // Any shorter file is torn, even if whole_size is not known.

  // The end of a file that several writers may divide among them, each keeping all before it.
  struct Divisible {
    uint64_t offset = 0;
    uint64_t size = 0;
  };
  std::optional<Divisible> divisible;

  // Passes over an empty tensor, and names a nameless one by its position. False if over the bound.
  [[nodiscard]] bool add(Tensor tensor);
};

// Adds a tensor that starts where the input is, and jumps over it.
[[nodiscard]] bool take_tensor(Input& input, Findings& findings, Tensor tensor);

class Parser {
 public:
  virtual ~Parser() = default;

  // The first call finds `input` at the signature. A tensor is added by the step that consumes
  // the byte before it, at the latest.
  virtual Step step(Input& input, Findings& findings) = 0;
};

// In place of a name: such files are cut at their tensors, but are not taken for checkpoints by
// their bytes, nor called whole or broken.
constexpr std::string_view kUnjudged;

// A byte that each signature of a format has. It rules out most places without a call.
struct Clue {
  size_t offset;
  char byte;
};

struct Format {
  std::string_view name;
  Clue clue;
  bool (*has_signature)(Bytes head);  // Is given kSignatureSize bytes, and must be quick.
  std::unique_ptr<Parser> (*make_parser)();
};

template <class ConcreteParser>
std::unique_ptr<Parser> make_parser() {
  return std::make_unique<ConcreteParser>();
}

}  // namespace ckptfs::formats
