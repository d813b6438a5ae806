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
enum EntryField { kDtype = 1, kShard = 3, kOffset = 4, kSize = 5 };

// By TensorFlow's DataType. Strings and variants have no width.
Element element_of(uint64_t dtype) {
  static constexpr std::pair<uint64_t, Element> kTypes[] = {
      {1, {4, true}},   {2, {8, true}},   {3, {4, false}}, {4, {1, false}},  {5, {2, false}},
      {6, {1, false}},  {8, {4, true}},   {9, {8, false}}, {10, {1, false}}, {11, {1, false}},
      {12, {1, false}}, {13, {4, false}}, {14, {2, true}}, {15, {2, false}}, {16, {2, false}},
      {17, {2, false}}, {18, {8, true}},  {19, {2, true}}, {22, {4, false}}, {23, {8, false}},
      {24, {1, true}},  {25, {1, true}},  {26, {1, true}}, {27, {1, true}},  {28, {1, true}}};
  for (const auto& [number, element] : kTypes) {
    if (number == dtype) return element;
  }
  return {};
}

class IndexReader {
 public:
  explicit IndexReader(uint64_t shard) : shard_(shard) {}

  std::vector<Tensor> tensors;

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
    tensors.push_back(
        {std::move(name), fields[kOffset], fields[kSize], element_of(fields[kDtype])});
    return tensors.size() <= kMaxTensors;
  }

 private:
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
  const auto add = [&](auto key, auto value) { return reader.add(key, value); };
  if (index.size() > kMaxBundleIndexSize || !for_each_table_entry(text_of(index), add)) return {};
  std::vector<Tensor> tensors = std::move(reader.tensors);
  std::ranges::sort(tensors, {}, &Tensor::offset);
  const auto overlap = [](const Tensor& a, const Tensor& b) {
    return a.offset + a.size > b.offset;
  };
  if (std::ranges::adjacent_find(tensors, overlap) != tensors.end()) return {};
  return tensors;
}

}  // namespace ckptfs::formats
