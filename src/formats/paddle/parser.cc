#include "formats/formats.h"
#include "formats/protobuf.h"

// What Paddle's save_combine writes, as in a .pdiparams. For each tensor: a version, a count of
// levels of detail and another version, all zero; a descriptor with its length; the bytes.
namespace ckptfs::formats {
namespace {

constexpr size_t kZerosSize = 16;
constexpr size_t kZerosInSignature = 8;  // Of 16; the rest must test the descriptor.
constexpr size_t kLengthSize = 4;
constexpr uint64_t kMaxDescriptorSize = 255;
// A first tensor with a shorter descriptor, a scalar, would begin inside the signature. It is
// skipped, and the scan starts at the next one.
constexpr uint64_t kLeastFirstDescriptor = kSignatureSize - kZerosInSignature - kLengthSize;
constexpr uint8_t kDtypeTag = 0x08;

enum DescriptorField { kDtype = 1, kDimension = 2 };

struct Type {
  uint64_t number;
  Element element;
  uint8_t item_size;
};

constexpr Type kTypes[] = {{0, {1, false}, 1},  {1, {2, false}, 2},  {2, {4, false}, 4},
                           {3, {8, false}, 8},  {4, {2, true}, 2},   {5, {4, true}, 4},
                           {6, {8, true}, 8},   {20, {1, false}, 1}, {21, {1, false}, 1},
                           {22, {2, true}, 2},  {23, {4, true}, 8},  {24, {8, true}, 16},
                           {32, {1, true}, 1},  {33, {1, true}, 1},  {36, {2, false}, 2},
                           {37, {4, false}, 4}, {38, {8, false}, 8}};

std::optional<Tensor> described_tensor(std::string_view descriptor) {
  const Type* type = std::end(kTypes);
  uint64_t size = 1;
  bool odd = false;
  const bool parsed = for_each_varint_field(descriptor, [&](uint64_t field, uint64_t number) {
    if (field == kDtype)
      type = std::ranges::find(kTypes, number, &Type::number);
    else
      odd |= field != kDimension || __builtin_mul_overflow(size, number, &size);
  });
  if (!parsed || odd || type == std::end(kTypes)) return std::nullopt;
  if (__builtin_mul_overflow(size, type->item_size, &size)) return std::nullopt;
  return Tensor{.size = size, .element = type->element};
}

class PaddleCombinedParser final : public Parser {
 public:
  Step step(Input& input, Findings& findings) override {
    const auto fixed = input.peek(zeros_ + kLengthSize);
    if (!fixed) return Step::needs_input;
    const uint64_t length = little_endian(*fixed, zeros_, kLengthSize);
    if (text_of(*fixed).find_first_not_of('\0') != zeros_ || length > kMaxDescriptorSize) {
      return Step::unknown;
    }
    const auto header = input.peek(zeros_ + kLengthSize + length);
    if (!header) return Step::needs_input;
    const std::optional<Tensor> tensor = described_tensor(text_of(header->last(length)));
    input.consume(header->size());
    zeros_ = kZerosSize;
    return tensor && take_tensor(input, findings, *tensor) ? Step::advanced : Step::unknown;
  }

 private:
  size_t zeros_ = kZerosInSignature;
};

bool has_signature(Bytes head) {
  if (head[kZerosInSignature + kLengthSize] != kDtypeTag) return false;
  const uint64_t length = little_endian(head, kZerosInSignature, kLengthSize);
  return little_endian(head, 0, kZerosInSignature) == 0 && length >= kLeastFirstDescriptor &&
         length <= kMaxDescriptorSize;
}

}  // namespace

const Format kPaddleCombined{kUnjudged,
                             {kZerosInSignature + kLengthSize, kDtypeTag},
                             has_signature,
                             make_parser<PaddleCombinedParser>};

}  // namespace ckptfs::formats
