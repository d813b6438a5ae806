#include <bit>

#include "formats/formats.h"
#include "types.h"

// A header with two counts; that many keys with values; that many descriptions of tensors; then,
// aligned, the tensors' bytes.
namespace ckptfs::formats {
namespace {

constexpr uint64_t kMaxHeaderSize = 256 * kMiB;  // Holds a vocabulary; is never buffered.
constexpr size_t kMaxNesting = 8;
constexpr uint64_t kMaxDimensions = 8;
constexpr size_t kCountSize = 8;
constexpr size_t kTypeSize = 4;

enum ValueType { kUint32 = 4, kString = 8, kArray = 9 };
constexpr uint8_t kValueSizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

class GgufParser final : public Parser {
 public:
  Step step(Input& input, Findings& findings) override {
    if (!started_) return read_counts(input);
    if (input.offset() - start_ > kMaxHeaderSize) return Step::unknown;
    if (!values_.empty()) return skip_values(input);
    if (keys_left_ > 0) return read_key(input);
    if (tensors_left_ > 0) return read_description(input, findings);
    return place_tensors(input, findings);
  }

 private:
  struct Values {
    uint64_t type = 0;
    uint64_t count = 0;
  };

  struct LastTensor {
    uint64_t offset = 0;
    std::optional<uint64_t> size;  // Absent if writers disagree on the type's size.
  };

  Step read_counts(Input& input) {
    const auto header = input.peek(8 + 2 * kCountSize);
    if (!header) return Step::needs_input;
    started_ = true;
    start_ = input.offset();
    tensors_left_ = little_endian(*header, 8, kCountSize);
    keys_left_ = little_endian(*header, 8 + kCountSize, kCountSize);
    input.consume(header->size());
    return advanced_if(tensors_left_ <= kMaxTensors);
  }

  // Keys and descriptions both start with a name and a 32-bit number.
  static Step peek_name(Input& input, std::string& name, uint64_t& number) {
    const auto head = input.peek(kCountSize);
    if (!head) return Step::needs_input;
    const uint64_t length = little_endian(*head, 0, kCountSize);
    if (length > kMaxNameSize) return Step::unknown;
    const auto all = input.peek(kCountSize + length + kTypeSize);
    if (!all) return Step::needs_input;
    name = text_of(all->subspan(kCountSize, length));
    number = little_endian(*all, kCountSize + length, kTypeSize);
    return Step::advanced;
  }

  Step read_key(Input& input) {
    std::string key;
    uint64_t type = 0;
    if (const Step step = peek_name(input, key, type); step != Step::advanced) return step;
    const size_t value_at = kCountSize + key.size() + kTypeSize;
    if (key == "general.alignment") {
      const auto all = input.peek(value_at + sizeof(uint32_t));
      if (!all) return Step::needs_input;
      alignment_ = little_endian(*all, value_at, sizeof(uint32_t));
      if (type != kUint32 || !std::has_single_bit(alignment_)) return Step::unknown;
    }
    input.consume(value_at);
    --keys_left_;
    values_.push_back({type, 1});
    return Step::advanced;
  }

  Step skip_values(Input& input) {
    const auto [type, count] = values_.back();
    if (type >= std::size(kValueSizes) || count > kMaxHeaderSize) return Step::unknown;
    if (count == 0 || kValueSizes[type] != 0) {
      values_.pop_back();
      return advanced_if(input.jump(count * kValueSizes[type]));
    }
    const auto head = input.peek(type == kArray ? kTypeSize + kCountSize : kCountSize);
    if (!head) return Step::needs_input;
    --values_.back().count;
    const uint64_t length = little_endian(head->last(kCountSize), 0, kCountSize);
    if (type == kArray) values_.push_back({little_endian(*head, 0, kTypeSize), length});
    input.consume(head->size());
    return advanced_if(type == kString ? input.jump(length) : values_.size() - 1 <= kMaxNesting);
  }

  // A name, the dimensions with their count, a type, and an offset among the tensors.
  Step read_description(Input& input, Findings& findings) {
    Tensor tensor;
    uint64_t rank = 0;
    if (const Step step = peek_name(input, tensor.name, rank); step != Step::advanced) return step;
    if (rank > kMaxDimensions) return Step::unknown;
    const size_t dimensions_at = kCountSize + tensor.name.size() + kTypeSize;
    const size_t type_at = dimensions_at + rank * kCountSize;
    const auto all = input.peek(type_at + kTypeSize + kCountSize);
    if (!all) return Step::needs_input;
    uint64_t items = 1;
    Shape shape;
    for (size_t at = dimensions_at; at < type_at; at += kCountSize) {
      const uint64_t length = little_endian(*all, at, kCountSize);
      if (__builtin_mul_overflow(items, length, &items)) return Step::unknown;
      shape.insert(shape.begin(), length);
    }
    const uint64_t number = little_endian(*all, type_at, kTypeSize);
    tensor.offset = little_endian(*all, type_at + kTypeSize, kCountSize);
    input.consume(all->size());
    --tensors_left_;

    // New types appear often. Their tensors are left out, and the others still count.
    const GgufType* type = std::ranges::find(kGgufTypes, number, &GgufType::number);
    if (items == 0) return Step::advanced;
    const bool is_last = !last_ || tensor.offset >= last_->offset;
    if (is_last) last_ = {.offset = tensor.offset};
    if (type == std::end(kGgufTypes)) return Step::advanced;
    if (items % type->block_items != 0 || items > Input::kMaxOffset / 8) return Step::unknown;
    tensor.size = items / type->block_items * type->block_size;
    tensor.element = type->element;
    if (is_last && has_agreed_size(*type)) last_->size = tensor.size;
    tensors_.push_back(tensor);
    return advanced_if(
        findings.describe({tensor.name, type->name, shape, {}, tensor.offset, tensor.size}));
  }

  Step place_tensors(Input& input, Findings& findings) {
    const uint64_t base = start_ + round_up(input.offset() - start_, alignment_);
    const uint64_t header_end = input.offset();
    for (View& view : findings.views ? std::span(*findings.views) : std::span<View>())
      view.offset += base;
    std::ranges::sort(tensors_, {}, &Tensor::offset);
    for (Tensor& tensor : tensors_) {
      if (tensor.offset > Input::kMaxOffset || base + tensor.offset < input.offset() ||
          !input.jump(base + tensor.offset - input.offset()) ||
          !take_tensor(input, findings, std::move(tensor))) {
        return Step::unknown;
      }
    }
    if (last_ && last_->offset > Input::kMaxOffset) return Step::unknown;
    findings.least_size = last_ ? base + last_->offset + last_->size.value_or(1) : header_end;
    if (!last_ || last_->size) {
      findings.whole_size = findings.least_size;
      findings.padded_size = start_ + round_up(findings.least_size - start_, alignment_);
    }
    return Step::finished;
  }

  bool started_ = false;
  uint64_t start_ = 0;
  uint64_t keys_left_ = 0;
  uint64_t tensors_left_ = 0;
  uint64_t alignment_ = 32;
  std::vector<Values> values_;  // Still to be skipped; the innermost array's are last.
  std::vector<Tensor> tensors_;
  std::optional<LastTensor> last_;
};

// Version 1 had shorter counts. A big-endian file's version does not match either.
bool has_signature(Bytes head) {
  if (!text_of(head).starts_with("GGUF")) return false;
  const uint64_t version = little_endian(head, 4, 4);
  return version == 2 || version == 3;
}

}  // namespace

const Format kGguf{kUnjudged, {0, 'G'}, has_signature, make_parser<GgufParser>};

}  // namespace ckptfs::formats
