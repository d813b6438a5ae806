#include "ckptfs/formats/bundle.h"

#include <gtest/gtest.h>

#include "formats/scan.h"

namespace ckptfs::test {
namespace {

std::vector<formats::Tensor> tensors_of(std::string_view index, uint64_t shard = 0) {
  // A copy of the exact size, so that a sanitizer sees any read past it.
  return formats::bundle_tensors(std::vector<uint8_t>(index.begin(), index.end()), shard);
}

TEST(Bundle, ListsEachShardsTensors) {
  const std::string index = fixture("bundle.index");
  for (const uint64_t shard : {0, 1}) {
    const std::string name = "bundle.data-0000" + std::to_string(shard) + "-of-00002";
    EXPECT_EQ(found_tensors(tensors_of(index, shard), fixture(name)), expected_tensors(name));
  }
  EXPECT_TRUE(tensors_of(index, 2).empty());
}

TEST(Bundle, HasNoTensorsWhenCut) {
  const std::string index = fixture("bundle.index");
  for (size_t size = 0; size < index.size(); ++size) {
    ASSERT_TRUE(tensors_of(index.substr(0, size)).empty()) << size;
  }
}

TEST(Bundle, HasNoTensorsWhenOverTheBound) {
  std::string index = fixture("bundle.index");
  index.insert(index.size() - 48, formats::kMaxBundleIndexSize - index.size(), '\0');
  EXPECT_FALSE(tensors_of(index).empty());
  index.insert(index.size() - 48, 1, '\0');
  EXPECT_TRUE(tensors_of(index).empty());
}

TEST(Bundle, StaysOrderedAndDisjointWhenMutated) {
  const std::string good = fixture("bundle.index");
  for (size_t at = 0; at < good.size(); ++at) {
    for (const int byte : {0, 1, 0x28, 0x7f, 0x80, 0xff}) {
      std::string index = good;
      index[at] = static_cast<char>(byte);
      uint64_t end = 0;
      for (const formats::Tensor& tensor : tensors_of(index)) {
        ASSERT_GE(tensor.offset, end) << at;
        end = tensor.offset + tensor.size;
        ASSERT_GT(end, tensor.offset) << at;
      }
    }
  }
}

}  // namespace
}  // namespace ckptfs::test
