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

Element element_of(std::string_view dtype) {
  static constexpr std::pair<std::string_view, Element> kTypes[] = {
      {"F64", {8, true}},  {"F32", {4, true}},  {"C64", {4, true}},  {"F16", {2, true}},
      {"BF16", {2, true}}, {"I64", {8, false}}, {"U64", {8, false}}, {"I32", {4, false}},
      {"U32", {4, false}}, {"I16", {2, false}}, {"U16", {2, false}}, {"I8", {1, false}},
      {"U8", {1, false}},  {"BOOL", {1, false}}};
  if (dtype.starts_with("F8_")) return {1, true};
  for (const auto& [name, element] : kTypes) {
    if (name == dtype) return element;
  }
  return {};
}

// Collects {"name": {"dtype": "F32", "data_offsets": [begin, end]}, ...} without building a tree.
class HeaderReader final : public nlohmann::json::json_sax_t {
 public:
  std::vector<Tensor> tensors;  // Offsets count from the end of the header.

  bool key(string_t& text) override {
    if (depth_ == kInRoot) {
      in_metadata_ = text == "__metadata__";
      tensor_ = {.name = text.substr(0, kMaxNameSize)};
      has_dtype_ = false;
      offsets_.clear();
    } else if (depth_ == kInTensor) {
      field_ = text.substr(0, kMaxNameSize);
    }
    return true;
  }

  bool string(string_t& text) override {
    if (!in_field(kInTensor, "dtype")) return other_value();
    tensor_.element = element_of(text);
    has_dtype_ = true;
    return true;
  }

  bool number_unsigned(number_unsigned_t number) override {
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
    if (tensor_.size > 0) tensors.push_back(std::move(tensor_));
    return tensors.size() <= kMaxTensors;
  }

  int depth_ = 0;
  bool in_metadata_ = false;
  bool has_dtype_ = false;
  std::string field_;
  Tensor tensor_;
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
    HeaderReader reader;
    if (!nlohmann::json::sax_parse(json, &reader)) return Step::unknown;
    input.consume(header->size());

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
