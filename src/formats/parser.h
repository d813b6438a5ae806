#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "ckptfs/formats/scanner.h"
#include "input.h"

// The interface that each format implements for the Scanner.
namespace ckptfs::formats {

constexpr size_t kSignatureSize = 16;
constexpr size_t kMaxTensors = 1 << 16;
constexpr size_t kMaxNameSize = 512;

enum class Step {
  advanced,
  needs_input,  // A peek failed. The same step is tried again when more bytes have come.
  finished,     // The findings are final.
  unknown,      // The file cannot be judged: it is not understood, or it exceeds a bound.
  declined,     // Try the next format with this signature. Only before any input is consumed.
};

inline Step advanced_if(bool understood) { return understood ? Step::advanced : Step::unknown; }

struct Findings {
  bool recognised = false;
  bool named = false;                   // Some tensor was added with a name.
  std::vector<Tensor> tensors;          // Empty tensors are left out.
  std::optional<uint64_t> whole_size;   // Absent if the file is incomplete at any size.
  std::optional<uint64_t> padded_size;  // A second valid size, if the last padding is optional.
  uint64_t least_size = 0;  // Any shorter file is torn, even if whole_size is not known.

  // The trailing range that several writers may divide among them. Each writer's file repeats all
  // that precedes it.
  struct Divisible {
    uint64_t offset = 0;
    uint64_t size = 0;
  };
  std::optional<Divisible> divisible;

  std::optional<std::vector<View>> views;  // Only if they are wanted.

  // False beyond kMaxTensors or kMaxRank.
  [[nodiscard]] bool describe(View view);
  // Ignores an empty tensor, and names a nameless one by its position. False beyond kMaxTensors.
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

// The name of a format whose files are chunked at their tensors, but for which Scanner::format()
// stays empty.
constexpr std::string_view kUnjudged;

// A byte that every signature of a format has. It rules out most offsets without a call to
// has_signature().
struct SignatureByte {
  size_t offset;
  char byte;
};

struct Format {
  std::string_view name;
  SignatureByte signature_byte;
  bool (*has_signature)(Bytes head);  // Is given kSignatureSize bytes, and must be quick.
  std::unique_ptr<Parser> (*make_parser)();
};

template <class ConcreteParser>
std::unique_ptr<Parser> make_parser() {
  return std::make_unique<ConcreteParser>();
}

}  // namespace ckptfs::formats
