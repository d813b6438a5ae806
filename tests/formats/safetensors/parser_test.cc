#include <fmt/format.h>
#include <gtest/gtest.h>

#include "formats/scan.h"

namespace ckptfs::test {
namespace {

std::string with_length(const std::string& json) { return little_endian(json.size(), 8) + json; }

std::string entry(std::string_view name, uint64_t begin, uint64_t end) {
  return fmt::format(R"("{}":{{"dtype":"NEW","data_offsets":[{},{}]}})", name, begin, end);
}

TEST(Safetensors, NeedsOnlyItsHeader) {
  const std::string header =
      with_length("{" + entry("b", 5 * kGiB, 6 * kGiB) + "," + entry("a", 0, 5 * kGiB) + "}");
  const auto scanner = scan(header);
  EXPECT_TRUE(scanner.done());
  EXPECT_TRUE(scanner.whole(header.size() + 6 * kGiB));
  ASSERT_EQ(scanner.tensors().size(), 2U);
  EXPECT_EQ(scanner.tensors()[1].name, "b");
  EXPECT_EQ(scanner.tensors()[1].offset, header.size() + 5 * kGiB);
  EXPECT_EQ(scanner.tensors()[1].element, Element{});
}

TEST(Safetensors, ShortensALongName) {
  const auto scanner = scan(with_length("{" + entry(std::string(600, 'n'), 0, 1) + "}"));
  EXPECT_EQ(scanner.tensors().at(0).name, std::string(512, 'n'));
}

TEST(Safetensors, DoesNotJudgeWhatItDoesNotUnderstand) {
  std::string too_many = entry("0", 0, 1);
  for (uint64_t i = 1; i <= 65'536; ++i) too_many += "," + entry(std::to_string(i), i, i + 1);
  const std::string members[] = {
      R"("another":"format")",
      R"("a":{"data_offsets":[0,1]})",
      R"("a":{"dtype":"U8","data_offsets":[0,1,2]})",
      R"("a":{"dtype":"U8","data_offsets":[-1,0,1]})",
      entry("unterminated", 0, 1) + ",",
      entry("backwards", 2, 1),
      entry("gap", 1, 2),
      entry("a", 0, 2) + "," + entry("overlap", 1, 3),
      entry("overflow", 0, UINT64_MAX),
      R"("__metadata__":)" + std::string(17, '[') + std::string(17, ']'),
      entry("long header", 0, 1) + std::string(8 * kMiB, ' '),
      entry("many lines", 0, 1) + std::string(kMiB, '\n'),
      too_many,
  };
  for (const std::string& member : members) {
    const auto scanner = scan(with_length("{" + member + "}"));
    EXPECT_TRUE(scanner.done()) << member.substr(0, 50);
    EXPECT_EQ(scanner.format(), "") << member.substr(0, 50);
    EXPECT_TRUE(scanner.tensors().empty()) << member.substr(0, 50);
  }
}

}  // namespace
}  // namespace ckptfs::test
