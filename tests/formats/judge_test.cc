#include "ckptfs/formats/judge.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "judged_file.h"
#include "scan.h"
#include "support/data.h"
#include "support/expect.h"

namespace ckptfs::test {
namespace {

using namespace std::string_literals;
using formats::Judgement;

struct Sample {
  const char* name;
  const char* format;
  size_t torn_from;  // Every prefix of this size or more is known to be torn.
  bool holds_tensors = true;
};

constexpr Sample kSamples[] = {
    {"training.pt", "torch", 64},
    {"protocol1.pt", "torch", 64},
    {"legacy1.pt", "torch-legacy", 28},
    {"legacy2.pt", "torch-legacy", 16},
    {"legacy4.pt", "torch-legacy", 24},
    {"dtypes.safetensors", "safetensors", 2},
    {"nothing.safetensors", "safetensors", 2},
    {"plain.h5", "hdf5", 8},
    {"bundle.index", "tensorflow-index", 4, false},
    {"model.keras", "zip", 4},
    {"dtypes.npz", "zip", 4},
    {"streamed.npz", "zip", 4},
    {"compressed.npz", "zip", 4},
    {"zip64.zip", "zip", 4, false},
    {"ustar.nemo", "tar", 512},
    {"pax.nemo", "tar", 512},
    {"gnu.nemo", "tar", 512},
    {"state0.pkl", "pickle", 16},
    {"state1.pkl", "pickle", 16},
    {"state2.pkl", "pickle", 5},
    {"arrays3.pkl", "pickle", 5},
    {"arrays4.pkl", "pickle", 11},
    {"arrays5.pkl", "pickle", 11},
    {"flat.pdparams", "pickle", 11},
    {"adam.pdopt", "pickle", 11},
    {"checkpoint_500", "flax-msgpack", 160},
    {"matrix.npy", "npy", 16},
    {"version2.npy", "npy", 16},
    {"objects.npy", "npy", 16},
};

TEST(Judge, CallsEachSampleWholeAndEachPrefixTorn) {
  for (const auto& [name, format, torn_from, has_tensors] : kSamples) {
    SCOPED_TRACE(name);
    File file = File{name}.add(fixture(name));
    EXPECT_EQ(file.verdict(), "whole "s + format);
    EXPECT_EQ(file.judge().holds_tensors, has_tensors);
    for (size_t size = 0; size < file.size && !HasFailure(); ++size) {
      const std::string found = file.verdict_if_cut_to(size);
      EXPECT_TRUE(size < torn_from ? !found.starts_with("whole") : found == "torn "s + format)
          << size << ": " << found;
    }
  }
}

TEST(Judge, KeepsToItsReadsWhenASampleIsMutated) {
  std::mt19937_64 random(1);
  for (const Sample& sample : kSamples) {
    const std::string good = fixture(sample.name);
    for (int round = 0; round < 300; ++round) {
      std::string bytes = good;
      for (int edit = 0; edit < 3; ++edit)
        bytes[random() % bytes.size()] = static_cast<char>(random());
      File file = File{sample.name}.add(bytes);
      const Judgement found = file.judge();
      ASSERT_TRUE(!found.whole || !found.format.empty());
      ASSERT_LE(file.bytes_read, 16 * bytes.size());
    }
  }
}

TEST(Judge, TakesNoiseForNothing) {
  const std::string noise = random_bytes(256 * kKiB, 7);
  // The starts get past the signatures that noise would seldom have.
  for (const std::string& start : {""s, "\x80\2"s, "\x80\4"s, "\x81\xa1k"s, "BZh9"s, "]"s}) {
    for (size_t at = 0; at < 20'000; ++at) {
      const std::string bytes = start + noise.substr(at * 11, 600);
      ASSERT_FALSE(verdict(at % 2 == 0 ? "a.pkl" : "checkpoint_1", bytes).starts_with("torn"))
          << at;
    }
  }
}

TEST(Judge, GivesAnEmptyFileNoFormatUnlessItIsJson) {
  for (const Sample& sample : kSamples) EXPECT_EQ(verdict(sample.name, ""), "") << sample.name;
  EXPECT_EQ(verdict("state.json", ""), "torn json");
}

TEST(Judge, KnowsTextUnderAnyName) {
  for (const char* name : {"a.pt", "a.safetensors", "a.pkl", "a.index", "a.zip"}) {
    File file = File{name}.add("This stands in for a large file.\n");
    EXPECT_EQ(file.verdict(), "") << name;
    EXPECT_TRUE(file.judge().is_text);
  }
  EXPECT_FALSE(File{"a.pt"}.add(fixture("bare.pt")).judge().is_text);
}

TEST(Judge, FailsIfAnyReadDoes) {
  File file = File{"a.tar"}.add(fixture("ustar.nemo"));
  for (const uint64_t bad_from : {0, 1}) {
    const auto read = [&](uint64_t offset, size_t length) -> Result<std::string> {
      if (offset >= bad_from) return fail(Errc::corrupt, "lost");
      return file.read(offset, length);
    };
    EXPECT_TRUE(formats::judge({file.name, file.size, file.size, 0, read}).is(Errc::corrupt));
  }
}

TEST(Judge, DoesNotCallThePieceOfASplitFileTorn) {
  const std::string half = fixture("gnu.nemo").substr(0, 2000);
  EXPECT_EQ(verdict("model.tar.00", half), "");
  EXPECT_EQ(verdict("model.tar", half), "torn tar");
}

TEST(JudgeJson, IsWholeWhenItsBracketsClose) {
  const std::string document = R"({"loss": NaN, "note": "a \" } \\", "list": [1, {}]})";
  for (size_t size = 0; size < document.size(); ++size) {
    EXPECT_EQ(verdict("a.json", document.substr(0, size)), "torn json") << size;
  }
  EXPECT_EQ(verdict("a.json", document), "whole json");
  EXPECT_EQ(verdict("a.json", "# not {JSON"), "");
  EXPECT_EQ(File{"a.json"}.add("[").jump(64 * kMiB - 1).verdict(), "torn json");
  EXPECT_EQ(File{"a.json"}.add("[").jump(64 * kMiB).verdict(), "");
}

TEST(JudgeIndex, LeavesOtherIndexesAlone) {
  EXPECT_EQ(verdict("faiss.index", "IxF2" + random_bytes(500, 1)), "");
}

TEST(JudgeMsgpack, JumpsOverArraysAndTakesAnyDepth) {
  const std::string array =
      "\xc9\x40\0\0\x14\1\x93\x91\xce\x10\0\0\0\xa7"s + "float32\xc6\x40\0\0\0"s;
  File file = File{"checkpoint_1"}.add("\x82\xa1x" + array).jump(kGiB);
  file.add("\xa1y" + std::string(100'000, '\x91') + "\xc0");
  EXPECT_EQ(file.verdict(), "whole flax-msgpack");
  EXPECT_LE(file.bytes_read, 256 * kKiB);
  EXPECT_EQ(file.verdict_if_cut_to(kGiB / 2), "torn flax-msgpack");
  EXPECT_EQ(file.add("more").verdict(), "");
}

}  // namespace
}  // namespace ckptfs::test
