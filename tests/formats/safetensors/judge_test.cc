#include <gtest/gtest.h>

#include "formats/judged_file.h"
#include "formats/scan.h"

namespace ckptfs::test {
namespace {

std::string with_length(const std::string& json) { return little_endian(json.size(), 8) + json; }

std::string tensor_entry(uint64_t index, uint64_t size) {
  return fmt::format(R"("w{}": {{"dtype": "U8", "shape": [{}], "data_offsets": [{}, {}]}})", index,
                     size, index * size, (index + 1) * size);
}

TEST(JudgeSafetensors, GoesToTheLibrarysLimits) {
  std::string many = "{" + tensor_entry(0, kMiB);
  for (uint64_t index = 1; index < 70'000; ++index) many += "," + tensor_entry(index, kMiB);
  const std::string one = tensor_entry(0, 70'000 * kMiB);
  std::string longest = "{" + one + R"(, "__metadata__": {"data_offsets": "\")";
  longest.append(100'000'000 - longest.size() - 3, '}').append("\"}}");
  for (const std::string& header : {many + "}", " \n{" + one + "}  ", longest}) {
    File file = File{"weights"}.add(with_length(header)).jump(70'000 * kMiB);
    EXPECT_EQ(file.verdict(), "whole safetensors");
    EXPECT_LE(file.bytes_read, header.size() + 128 * kKiB);
    EXPECT_EQ(file.verdict_if_cut_to(file.size - 1), "torn safetensors");
    EXPECT_EQ(file.verdict_if_cut_to(40), "torn safetensors");
  }
}

TEST(JudgeSafetensors, IsTornWhileItHasHoles) {
  const std::string all = fixture("dtypes.safetensors");
  for (const size_t written : {size_t{0}, size_t{100}, all.size() - 1}) {
    File file = File{.name = "a.safetensors", .holes = all.size() - written};
    EXPECT_EQ(file.add(all.substr(0, written)).jump(file.holes).verdict(), "torn safetensors");
  }
}

TEST(JudgeSafetensors, LeavesOtherJsonWithALengthAlone) {
  for (const char* json : {R"({"version": 1})", R"({"a": "b"})", R"({"a": {"b": [1, 2]}})", "{}{}",
                           R"({"gap": {"dtype": "U8", "data_offsets": [1, 2]}})"}) {
    EXPECT_EQ(verdict("a.bin", with_length(json) + "more"), "") << json;
  }
}

}  // namespace
}  // namespace ckptfs::test
