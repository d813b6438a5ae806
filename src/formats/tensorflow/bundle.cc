#include "ckptfs/formats/bundle.h"

#include <algorithm>
#include <utility>

#include "formats/parser.h"
#include "formats/protobuf.h"
#include "sorted_table.h"

namespace ckptfs::formats {
namespace {

using namespace std::string_view_literals;

enum HeaderField { kEndianness = 2 };
enum EntryField { kDtype = 1, kShape = 2, kShard = 3, kOffset = 4, kSize = 5 };

struct Type {
  uint64_t number = 0;  // TensorFlow's DataType.
  const char* name = "object";
  Element element;
};

// Strings and variants have no width.
Type type_of(uint64_t number) {
  static constexpr Type kTypes[] = {
      {1, "float32", {4, true}},          {2, "float64", {8, true}},
      {3, "int32", {4, false}},           {4, "uint8", {1, false}},
      {5, "int16", {2, false}},           {6, "int8", {1, false}},
      {8, "complex64", {4, true}},        {9, "int64", {8, false}},
      {10, "bool", {1, false}},           {11, "qint8", {1, false}},
      {12, "quint8", {1, false}},         {13, "qint32", {4, false}},
      {14, "bfloat16", {2, true}},        {15, "qint16", {2, false}},
      {16, "quint16", {2, false}},        {17, "uint16", {2, false}},
      {18, "complex128", {8, true}},      {19, "float16", {2, true}},
      {22, "uint32", {4, false}},         {23, "uint64", {8, false}},
      {24, "float8_e5m2", {1, true}},     {25, "float8_e4m3fn", {1, true}},
      {26, "float8_e4m3fnuz", {1, true}}, {27, "float8_e4m3b11fnuz", {1, true}},
      {28, "float8_e5m2fnuz", {1, true}}};
  const Type* const found = std::ranges::find(kTypes, number, &Type::number);
  return found == std::end(kTypes) ? Type() : *found;
}

// An entry's shape is a message of dimensions, each a message with a size.
Shape shape_in(std::string_view entry) {
  constexpr uint64_t kDimension = 2;
  Shape shape;
  const auto ignore = [](uint64_t, uint64_t) {};
  const auto add = [&](uint64_t field, std::string_view dimension) {
    if (field != kDimension || shape.size() > kMaxRank) return;
    shape.push_back(0);
    for_each_varint_field(dimension, [&](uint64_t, uint64_t size) { shape.back() = size; });
  };
  for_each_field(entry, ignore, [&](uint64_t field, std::string_view bytes) {
    if (field == kShape) for_each_field(bytes, ignore, add);
  });
  return shape;
}

class IndexReader {
 public:
  explicit IndexReader(uint64_t shard) : shard_(shard) {}

  std::vector<Tensor> tensors;
  std::optional<std::vector<View>> views;  // Only if they are wanted.

  bool read(Bytes index) {
    return index.size() <= kMaxBundleIndexSize &&
           for_each_table_entry(text_of(index),
                                [&](auto key, auto value) { return add(key, value); });
  }

 private:
  bool add(std::string_view key, std::string_view value) {
    uint64_t fields[kSize + 1] = {};
    const auto keep = [&](uint64_t field, uint64_t number) {
      if (field < std::size(fields)) fields[field] = number;
    };
    if (!for_each_varint_field(value, keep)) return false;
    // Only the first entry, which is the header, has no key.
    if (key.empty() == std::exchange(has_header_, true)) return false;
    if (key.empty()) return fields[kEndianness] == 0;
    // A partitioned variable's own entry has no bytes.
    if (fields[kSize] == 0) return true;
    std::string name = name_of(key);
    if (fields[kShard] != shard_) return true;
    if (std::max(fields[kOffset], fields[kSize]) > Input::kMaxOffset) return false;
    const Type type = type_of(fields[kDtype]);
    if (views)
      views->push_back({name, type.name, shape_in(value), {}, fields[kOffset], fields[kSize]});
    tensors.push_back({std::move(name), fields[kOffset], fields[kSize], type.element});
    return tensors.size() <= kMaxTensors;
  }

  // A slice's key is a zero, its variable's name, two bytes that end it, and its extents. So the
  // slices of a variable are neighbours.
  std::string name_of(std::string_view key) {
    if (key.front() != '\0') return std::string(key.substr(0, kMaxNameSize));
    const std::string_view variable = key.substr(1, std::min(key.find("\0\1"sv) - 1, kMaxNameSize));
    if (variable != sliced_) slice_count_ = 0;
    sliced_ = variable;
    return sliced_ + ":" + std::to_string(slice_count_++);
  }

  uint64_t shard_;
  bool has_header_ = false;
  std::string sliced_;
  uint64_t slice_count_ = 0;
};

}  // namespace

std::vector<Tensor> bundle_tensors(Bytes index, uint64_t shard) {
  IndexReader reader(shard);
  if (!reader.read(index)) return {};
  std::vector<Tensor> tensors = std::move(reader.tensors);
  std::ranges::sort(tensors, {}, &Tensor::offset);
  const auto overlap = [](const Tensor& a, const Tensor& b) {
    return a.offset + a.size > b.offset;
  };
  if (std::ranges::adjacent_find(tensors, overlap) != tensors.end()) return {};
  return tensors;
}

std::vector<View> bundle_views(Bytes index, uint64_t shard) {
  IndexReader reader(shard);
  reader.views.emplace();
  return reader.read(index) ? std::move(*reader.views) : std::vector<View>();
}

}  // namespace ckptfs::formats
