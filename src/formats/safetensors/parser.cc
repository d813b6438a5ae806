#include <algorithm>
#include <nlohmann/json.hpp>

#include "formats/formats.h"

namespace ckptfs::formats {
namespace {

constexpr size_t kLengthSize = 8;
constexpr uint64_t kMaxHeaderSize = 8 * kMiB;
constexpr int kMaxNesting = 16;
// The JSON library's error messages take eight bytes for each control character.
constexpr ptrdiff_t kMaxControlCharacters = 1 << 18;

struct Type {
  std::string_view code;
  std::string_view name;
  Element element;
};

Type type_of(std::string_view code) {
  static constexpr Type kTypes[] = {{"F64", "float64", {8, true}},
                                    {"F32", "float32", {4, true}},
                                    {"C64", "complex64", {4, true}},
                                    {"F16", "float16", {2, true}},
                                    {"BF16", "bfloat16", {2, true}},
                                    {"I64", "int64", {8, false}},
                                    {"U64", "uint64", {8, false}},
                                    {"I32", "int32", {4, false}},
                                    {"U32", "uint32", {4, false}},
                                    {"I16", "int16", {2, false}},
                                    {"U16", "uint16", {2, false}},
                                    {"I8", "int8", {1, false}},
                                    {"U8", "uint8", {1, false}},
                                    {"BOOL", "bool", {1, false}},
                                    {"F8_E4M3", "float8_e4m3fn", {1, true}},
                                    {"F8_E5M2", "float8_e5m2", {1, true}},
                                    {"F8_E4M3FNUZ", "float8_e4m3fnuz", {1, true}},
                                    {"F8_E5M2FNUZ", "float8_e5m2fnuz", {1, true}},
                                    {"F8_E8M0", "float8_e8m0fnu", {1, true}}};
  const Type* const found = std::ranges::find(kTypes, code, &Type::code);
  if (found != std::end(kTypes)) return *found;
  return {code, code.substr(0, kMaxNameSize),
          code.starts_with("F8_") ? Element{1, true} : Element()};
}

// Collects {"name": {"dtype": "F32", "data_offsets": [begin, end]}, ...} without building a tree.
class HeaderReader final : public nlohmann::json::json_sax_t {
 public:
  explicit HeaderReader(Findings& findings) : findings_(findings) {}

  std::vector<Tensor> tensors;  // Offsets count from the end of the header, as do the views'.

  bool key(string_t& text) override {
    if (depth_ == kInRoot) {
      in_metadata_ = text == "__metadata__";
      tensor_ = {.name = text.substr(0, kMaxNameSize)};
      has_dtype_ = false;
      offsets_.clear();
      shape_.clear();
    } else if (depth_ == kInTensor) {
      field_ = text.substr(0, kMaxNameSize);
    }
    return true;
  }

  bool string(string_t& text) override {
    if (!in_field(kInTensor, "dtype")) return other_value();
    const Type type = type_of(text);
    tensor_.element = type.element;
    dtype_ = type.name;
    has_dtype_ = true;
    return true;
  }

  bool number_unsigned(number_unsigned_t number) override {
    if (in_field(kInList, "shape") && shape_.size() <= kMaxRank) shape_.push_back(number);
    if (!in_field(kInList, "data_offsets")) return other_value();
    offsets_.push_back(number);
    return offsets_.size() <= 2;
  }

  bool start_object(size_t /*size*/) override { return ++depth_ <= kMaxNesting; }
  bool end_object() override { return --depth_ != kInRoot || in_metadata_ || add_tensor(); }
  bool start_array(size_t /*size*/) override { return other_value() && ++depth_ <= kMaxNesting; }
  bool end_array() override { return --depth_ >= kInRoot; }

  bool null() override { return other_value(); }
  bool boolean(bool /*value*/) override { return other_value(); }
  bool number_integer(number_integer_t /*number*/) override { return other_value(); }
  bool number_float(number_float_t /*number*/, const string_t& /*text*/) override {
    return other_value();
  }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool parse_error(size_t /*at*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  static constexpr int kInRoot = 1;
  static constexpr int kInTensor = 2;
  static constexpr int kInList = 3;

  bool in_field(int depth, std::string_view field) const {
    return !in_metadata_ && depth_ == depth && field_ == field;
  }

  bool other_value() const {
    return in_metadata_ || (depth_ >= kInTensor && !in_field(kInList, "data_offsets"));
  }

  bool add_tensor() {
    if (!has_dtype_ || offsets_.size() != 2 || offsets_[0] > offsets_[1]) return false;
    tensor_.offset = offsets_[0];
    tensor_.size = offsets_[1] - offsets_[0];
    if (findings_.views &&
        !findings_.describe({tensor_.name, dtype_, shape_, {}, tensor_.offset, tensor_.size}))
      return false;
    if (tensor_.size > 0) tensors.push_back(std::move(tensor_));
    return tensors.size() <= kMaxTensors;
  }

  Findings& findings_;
  int depth_ = 0;
  bool in_metadata_ = false;
  bool has_dtype_ = false;
  std::string field_;
  Tensor tensor_;
  std::string dtype_;
  Shape shape_;
  std::vector<uint64_t> offsets_;
};

class SafetensorsParser final : public Parser {
 public:
  Step step(Input& input, Findings& findings) override {
    const auto length = input.peek(kLengthSize);
    if (!length) return Step::needs_input;
    findings.recognised = true;
    const auto header = input.peek(kLengthSize + little_endian(*length, 0, kLengthSize));
    if (!header) return Step::needs_input;

    const std::string_view json = text_of(header->subspan(kLengthSize));
    const auto is_control = [](uint8_t byte) { return byte < ' '; };
    if (std::ranges::count_if(json, is_control) > kMaxControlCharacters) return Step::unknown;
    HeaderReader reader(findings);
    if (!nlohmann::json::sax_parse(json, &reader)) return Step::unknown;
    input.consume(header->size());

    for (View& view : findings.views ? std::span(*findings.views) : std::span<View>())
      view.offset += input.offset();

    // The format allows neither gaps nor overlaps.
    std::ranges::sort(reader.tensors, {}, &Tensor::offset);
    uint64_t data_size = 0;
    for (Tensor& tensor : reader.tensors) {
      if (tensor.offset != data_size) return Step::unknown;
      data_size += tensor.size;
      tensor.offset += input.offset();
    }
    if (!input.jump(data_size)) return Step::unknown;
    findings.tensors = std::move(reader.tensors);
    findings.whole_size = input.offset();
    return Step::finished;
  }
};

bool has_signature(Bytes head) {
  if (head[kLengthSize] != '{') return false;
  const uint64_t length = little_endian(head, 0, kLengthSize);
  const char next = text_of(head)[kLengthSize + 1];
  return length >= 2 && length <= kMaxHeaderSize &&
         std::string_view("\"} \t\r\n").find(next) != std::string_view::npos;
}

}  // namespace

const Format kSafetensors{
    "safetensors", {kLengthSize, '{'}, has_signature, make_parser<SafetensorsParser>};

}  // namespace ckptfs::formats
