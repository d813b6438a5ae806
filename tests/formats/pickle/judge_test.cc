#include <gtest/gtest.h>

#include "formats/judged_file.h"
#include "formats/scan.h"

namespace ckptfs::test {
namespace {

using namespace std::string_literals;

TEST(JudgePickle, IsNeverTornAfterAWholePickle) {
  const std::string one = fixture("arrays3.pkl");
  EXPECT_EQ(verdict("state", one + fixture("arrays5.pkl") + one), "whole pickle");
  for (size_t size = 1; size < one.size(); ++size) {
    ASSERT_EQ(verdict("a.pkl", one + one.substr(0, size)), "") << size;
  }
}

TEST(JudgePickle, NeedsItsNameBeforeProtocol2) {
  EXPECT_EQ(verdict("state", fixture("state0.pkl")), "");
  EXPECT_EQ(verdict("state", fixture("state1.pkl")), "");
  EXPECT_EQ(verdict("state", fixture("state2.pkl")), "whole pickle");
}

TEST(JudgePickle, HoldsTensorsOnlyIfItNamesAnArraysConstructor) {
  EXPECT_FALSE(holds_tensors(".metadata", "\x80\2ctorch\nSize\nq\0."s));
  EXPECT_FALSE(holds_tensors("a.pkl", "\x80\2ccopy\n_reconstruct\nq\0."s));
  EXPECT_TRUE(holds_tensors("a.pkl", "\x80\2cjax._src.array\n_reconstruct_array\nq\0."s));
}

TEST(JudgePickle, GivesJoblibNoFormat) {
  const std::string bytes = fixture("joblib.pkl");
  EXPECT_EQ(verdict("a.pkl", bytes), "");
  EXPECT_TRUE(holds_tensors("a.pkl", bytes));
  // Before it padded its arrays, their first bytes could pass for an opcode.
  const size_t array_at = bytes.find("\xff\xff", bytes.find("NumpyArrayWrapper")) - 1;
  EXPECT_EQ(verdict("a.pkl", bytes.substr(0, array_at) + "B\xff\xff\xff\x7f."), "");
}

std::string frame(const std::string& opcodes) {
  return "\x95" + little_endian(opcodes.size(), 8) + opcodes;
}

File many_frames() {
  File file = File{"state"}.add("\x80\4");
  for (int i = 0; i < 200; ++i) file.add(frame(std::string(64 * kKiB, 'N')));
  return file;
}

TEST(JudgePickle, JumpsOverFramesAndPayloads) {
  File file = many_frames().add(frame("NNK."));
  EXPECT_EQ(file.verdict(), "torn pickle");
  file.add("\x8e" + little_endian(5 * kGiB, 8)).jump(5 * kGiB).add(frame("NNN."));
  EXPECT_EQ(file.verdict(), "whole pickle");
  EXPECT_LE(file.bytes_read, 3 * kMiB);
  EXPECT_EQ(file.verdict_if_cut_to(kGiB), "torn pickle");
}

TEST(JudgePickle, SuspectsJoblibInAFrameThatItJumpsOver) {
  EXPECT_EQ(many_frames().add(frame("NNNb")).add("B\xff\xff\xff\x7f.").verdict(), "");
}

}  // namespace
}  // namespace ckptfs::test
