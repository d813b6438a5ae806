#include "npy_parser.h"

#include <charconv>
#include <numeric>

#include "formats/formats.h"
#include "pickled_arrays.h"
#include "types.h"

// A magic string, a version, a length, and a Python dict such as
// {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }. Then the array's bytes.
namespace ckptfs::formats {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthAt = 8;
constexpr uint64_t kMaxHeaderSize = 64 * kKiB;

bool has_signature(Bytes head) {
  return text_of(head).starts_with(kMagic) && head[kMagic.size()] >= 1 && head[kMagic.size()] <= 3;
}

std::optional<std::string_view> between(std::string_view text, std::string_view open, char close) {
  const size_t found = text.find(open);
  if (found == text.npos) return std::nullopt;
  text.remove_prefix(found + open.size());
  const size_t end = text.find(close);
  return end == text.npos ? std::nullopt : std::optional(text.substr(0, end));
}

// `shape` is such as "2, 3", "2," or "".
std::optional<uint64_t> array_size(std::string_view shape, uint64_t item_size, Shape& lengths) {
  uint64_t size = item_size;
  while (!shape.empty()) {
    uint64_t length = 0;
    const auto [end, error] = std::from_chars(shape.data(), shape.data() + shape.size(), length);
    if (error != std::errc() || __builtin_mul_overflow(size, length, &size)) return std::nullopt;
    shape.remove_prefix(std::min(shape.find_first_not_of(", ", end - shape.data()), shape.size()));
    lengths.push_back(length);
  }
  return size;
}

Shape column_major(const Shape& shape) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.begin(), shape.end(), strides.begin(), uint64_t{1}, std::multiplies());
  return strides;
}

}  // namespace

Step NpyParser::step(Input& input, Findings& findings) {
  if (objects_) return read_pickled_arrays(*objects_, input, findings, name_);
  const auto head = input.peek(kSignatureSize);
  if (!head) return Step::needs_input;
  const size_t length_width = (*head)[kMagic.size()] == 1 ? 2 : 4;
  const uint64_t length = little_endian(*head, kLengthAt, length_width);
  if (!has_signature(*head) || length > kMaxHeaderSize) return Step::unknown;
  const auto header = input.peek(kLengthAt + length_width + length);
  if (!header) return Step::needs_input;

  // A dtype with fields is a list, and is not understood.
  const auto dtype = between(text_of(*header), "{'descr': '", '\'');
  const auto shape = between(text_of(*header), "'shape': (", ')');
  if (!dtype || dtype->empty() || !shape) return Step::unknown;
  if (*dtype == "|O") {
    input.consume(header->size());
    objects_ = std::make_unique<pickle::Walker>();
    return Step::advanced;
  }
  const auto type = numpy_type(dtype->front(), dtype->substr(1));
  View view{name_, numpy_dtype(dtype->front(), dtype->substr(1))};
  const auto size = type ? array_size(*shape, type->item_size, view.shape) : std::nullopt;
  if (!size) return Step::unknown;
  if (text_of(*header).find("'fortran_order': True") != std::string_view::npos)
    view.strides = column_major(view.shape);
  view.offset = input.offset() + header->size();
  view.size = *size;
  if (!findings.describe(std::move(view))) return Step::unknown;
  input.consume(header->size());
  const bool taken =
      take_tensor(input, findings, {.name = name_, .size = *size, .element = type->element});
  return taken ? Step::finished : Step::unknown;
}

const Format kNpy{kUnjudged, {0, kMagic[0]}, has_signature, make_parser<NpyParser>};

}  // namespace ckptfs::formats
