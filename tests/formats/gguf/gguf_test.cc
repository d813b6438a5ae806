#include <gtest/gtest.h>

#include "formats/judged_file.h"
#include "formats/scan.h"

namespace ckptfs::test {
namespace {

std::string counted(const std::string& text) { return little_endian(text.size(), 8) + text; }

std::string gguf(size_t tensor_count, size_t key_count) {
  return "GGUF" + little_endian(3, 4) + little_endian(tensor_count, 8) +
         little_endian(key_count, 8);
}

std::string gguf_tensor(uint32_t type, uint64_t length, uint64_t offset) {
  return counted("t") + little_endian(1, 4) + little_endian(length, 8) + little_endian(type, 4) +
         little_endian(offset, 8);
}

TEST(Gguf, LeavesOutTensorsOfUnknownType) {
  const auto scanner = scan(gguf(2, 0) + gguf_tensor(999, 8, 0) + gguf_tensor(0, 8, 64));
  ASSERT_EQ(scanner.tensors().size(), 1U);
  EXPECT_EQ(scanner.tensors()[0].offset, 96U + 64);
}

TEST(Gguf, GivesUpBeyondItsBounds) {
  expect_given_up(gguf((1 << 16) + 1, 0));
  expect_given_up(gguf(1, 0) + gguf_tensor(0, UINT64_MAX, 0));
  expect_given_up(gguf(1, 0) + gguf_tensor(0, 8, UINT64_MAX));
  const std::string key = gguf(1, 1) + counted("key");
  expect_given_up(key + little_endian(8, 4) + little_endian(kGiB, 8));
  std::string nested = key + little_endian(9, 4);
  for (int depth = 0; depth < 9; ++depth) nested += little_endian(9, 4) + little_endian(1, 8);
  expect_given_up(nested);
}

TEST(JudgeGguf, IsWholeWithOrWithoutItsLastPadding) {
  for (const char* name : {"model.gguf", "aligned.gguf"}) {
    File file = File{name}.add(fixture(name));
    const formats::Tensor last = scan(fixture(name)).tensors().back();
    EXPECT_EQ(file.verdict(), "whole gguf");
    EXPECT_EQ(file.verdict_if_cut_to(last.offset + last.size), "whole gguf");
    for (size_t size = 16; size < last.offset + last.size; ++size) {
      ASSERT_EQ(file.verdict_if_cut_to(size), "torn gguf") << size;
    }
  }
}

TEST(JudgeGguf, TrustsNoSizeThatWritersDisagreeOn) {
  const auto one_tensor = [](uint32_t type, size_t data_size) {
    std::string bytes = "GGUF" + little_endian(3, 4) + little_endian(1, 8) + little_endian(0, 8) +
                        little_endian(1, 8) + "w" + little_endian(1, 4) + little_endian(128, 8) +
                        little_endian(type, 4) + little_endian(0, 8);
    bytes.resize(64 + data_size);
    return verdict("a.gguf", bytes);
  };
  EXPECT_EQ(one_tensor(2, 72), "whole gguf");
  EXPECT_EQ(one_tensor(2, 34), "torn gguf");
  for (const uint32_t type : {42, 200}) {
    EXPECT_EQ(one_tensor(type, 34), "");
    EXPECT_EQ(one_tensor(type, 0), "torn gguf");
  }
}

}  // namespace
}  // namespace ckptfs::test
