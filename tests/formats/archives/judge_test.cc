#include <gtest/gtest.h>

#include <algorithm>

#include "formats/judged_file.h"
#include "formats/scan.h"
#include "support/data.h"

namespace ckptfs::test {
namespace {

TEST(JudgeZip, IsNotFooledByTheZipsWithin) {
  File file = File{"rl_model_5000_steps.zip"}.add(fixture("policy.zip"));
  EXPECT_EQ(file.verdict(), "whole zip");
  const uint64_t comment_size = 9;
  for (size_t size = 4; size < file.size; ++size) {
    ASSERT_EQ(file.verdict_if_cut_to(size), size < file.size - comment_size ? "torn zip" : "")
        << size;
  }
  EXPECT_TRUE(file.judge().holds_tensors);
  EXPECT_TRUE(holds_tensors("a.zip", fixture("policy.zip").substr(0, 200)));
}

TEST(JudgeZip, IsTornWhileAnEntryHasNoSizeYet) {
  EXPECT_EQ(verdict("a.zip", fixture("killed.zip")), "torn zip");
  std::string npz = fixture("dtypes.npz").substr(0, 150);
  npz.replace(18, 8, 8, '\0');
  EXPECT_EQ(verdict("arrays", npz), "torn zip");
}

TEST(JudgeZip, FindsItsEndBeforeTheLongestComment) {
  std::string bytes = fixture("dtypes.npz");
  bytes.replace(bytes.size() - 2, 2, "\xff\xff");
  EXPECT_EQ(verdict("a.zip", bytes + std::string(0xffff, 'c')), "whole zip");
  EXPECT_EQ(verdict("empty.zip", "PK\5\6" + std::string(18, '\0')), "whole zip");
}

TEST(JudgeZip, GivesNoFormatToAZipWithMoreAfterIt) {
  EXPECT_EQ(verdict("a.npz", fixture("dtypes.npz") + random_bytes(100 * kKiB, 1)), "");
  EXPECT_EQ(verdict("a.npz", fixture("streamed.npz") + "more"), "");
  EXPECT_EQ(verdict("a.bin", fixture("streamed.npz") + random_bytes(100 * kKiB, 1)), "");
}

std::string tar_header(const std::string& name, char type, const std::string& size_field) {
  std::string block(512, '\0');
  block.replace(0, name.size(), name).replace(124, size_field.size(), size_field);
  block.replace(148, 8, 8, ' ').replace(257, 5, "ustar")[156] = type;
  unsigned sum = 0;
  for (const uint8_t byte : block) sum += byte;
  return block.replace(148, 6, fmt::format("{:06o}", sum));
}

TEST(JudgeTar, JumpsOverEntriesPast8GiB) {
  const uint64_t size = 9 * kGiB;
  std::string binary_size = little_endian(size, 11) + "\x80";
  std::ranges::reverse(binary_size);
  std::string record = fmt::format("19 size={}\n", size);
  record.resize(512);
  for (const std::string& headers :
       {tar_header("w.pt", '0', binary_size),
        tar_header("pax", 'x', "23") + record + tar_header("w.pt", '0', "0")}) {
    File file = File{"a.nemo"}.add(headers).jump(size + 10 * kKiB);
    EXPECT_EQ(file.verdict(), "whole tar");
    EXPECT_LE(file.bytes_read, 16 * kKiB);
    EXPECT_EQ(file.verdict_if_cut_to(size / 2), "torn tar");
    EXPECT_EQ(file.verdict_if_cut_to(headers.size() + size), "torn tar");
  }
}

TEST(JudgeTar, GivesUpOnSparseEntriesAndPastItsBound) {
  EXPECT_EQ(verdict("a.tar", tar_header("sparse", 'S', "1000")), "");
  File file{"data.tar"};
  for (int i = 0; i < 5000; ++i) file.add(tar_header("a.jpg", '0', "400000")).jump(128 * kKiB);
  EXPECT_EQ(file.verdict(), "");
  EXPECT_LE(file.bytes_read, 17 * kMiB);
}

}  // namespace
}  // namespace ckptfs::test
