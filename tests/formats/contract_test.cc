#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "scan.h"
#include "support/data.h"

namespace ckptfs::test {
namespace {

std::string format_of(std::string_view name) {
  if (name.starts_with("legacy")) return "torch-legacy";
  if (name.ends_with(".pt")) return "torch";
  return name.ends_with(".safetensors") ? "safetensors" : "";
}

class AnyFile : public ::testing::TestWithParam<const char*> {
 protected:
  const std::string name_ = GetParam();
  const std::string file_ = fixture(name_);
  const std::string format_ = format_of(name_);
};

class GoodFile : public AnyFile {};

TEST_P(AnyFile, HasItsTensorsWhereItSays) {
  const auto scanner = scan(file_);
  EXPECT_EQ(scanner.format(), format_);
  EXPECT_EQ(found_tensors(scanner, file_), expected_tensors(name_));
}

TEST_P(AnyFile, ListsTheSameTensorsAsFarAsItGoesWhenCut) {
  const auto all = scan(file_);
  for (size_t size = 0; size < file_.size(); size += 1 + size / 512) {
    const auto scanner = scan(std::string_view(file_).substr(0, size));
    const auto begun = std::ranges::count_if(
        all.tensors(), [&](const formats::Tensor& tensor) { return tensor.offset <= size; });
    ASSERT_GE(std::ssize(scanner.tensors()), begun) << size;
    for (size_t i = 0; i < scanner.tensors().size(); ++i) {
      ASSERT_EQ(scanner.tensors()[i].name, all.tensors().at(i).name) << size;
      ASSERT_EQ(scanner.tensors()[i].element, all.tensors()[i].element) << size;
    }
    // A .distcp starts as a torch file does.
    ASSERT_TRUE(!format_.empty() || name_.ends_with(".distcp") || scanner.format().empty());
  }
}

TEST_P(GoodFile, IsWholeAtItsOwnSizeOnly) {
  const auto scanner = scan(file_);
  EXPECT_TRUE(scanner.whole(file_.size()));
  EXPECT_FALSE(scanner.whole(file_.size() - 1));
  EXPECT_FALSE(scanner.whole(file_.size() + 1));
}

TEST_P(AnyFile, HasOneOutcomeHoweverItIsSplit) {
  const std::string expected = outcome(scan(file_), file_.size());
  for (size_t piece_size = 1; piece_size < file_.size(); piece_size += 1 + piece_size / 64) {
    ASSERT_EQ(outcome(scan(file_, piece_size), file_.size()), expected) << piece_size;
  }
}

TEST_P(GoodFile, KeepsItsFormatButIsNotWholeWhenCut) {
  const size_t first_header_size = format_ == "torch" ? 128 : 16;
  for (size_t size = 0; size < file_.size(); ++size) {
    const auto scanner = scan(std::string_view(file_).substr(0, size));
    ASSERT_FALSE(scanner.whole(size)) << size;
    ASSERT_TRUE(size < first_header_size || scanner.format() == format_) << size;
  }
}

TEST_P(AnyFile, HasTensorsButNoFormatWhenShifted) {
  // Paddle's signature is 8 bytes into its file.
  const int furthest = name_.ends_with(".pdiparams") ? 1016 : 1024;
  for (const size_t shift : {1, 15, 512, furthest}) {
    for (const std::string& prefix : {random_bytes(shift, shift), std::string(shift, '\0')}) {
      const std::string file = prefix + file_;
      for (const size_t piece_size : {1, 7, 100, 1 << 20}) {
        const auto scanner = scan(file, piece_size);
        EXPECT_EQ(scanner.format(), "");
        EXPECT_FALSE(scanner.whole(file.size()));
        EXPECT_EQ(found_tensors(scanner, file), expected_tensors(name_)) << shift;
      }
    }
  }
  EXPECT_TRUE(scan(std::string(1025, '\0') + file_).tensors().empty());
}

TEST_P(AnyFile, KeepsThePromisesWhenMutated) {
  for (uint64_t seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    std::string file = file_;
    for (uint64_t edits = 1 + random() % 3; edits > 0 && !file.empty(); --edits) {
      const size_t at = random() % file.size();
      const size_t length = 1 + random() % 8;
      switch (random() % 5) {
        case 0: file[at] = static_cast<char>(random()); break;
        case 1: file[at] = file[random() % file.size()]; break;
        case 2: file.replace(at, length, length, random() % 2 == 0 ? '\0' : '\xff'); break;
        case 3: file.erase(at, length); break;
        default: file.insert(at, file.substr(random() % file.size(), length));
      }
    }
    EXPECT_EQ(outcome(scan(file, 1 + random() % 200), file.size()),
              outcome(scan(file), file.size()));
  }
}

constexpr const char* kJudged[] = {
    "training.pt",        "repacked.pt",        "dtypes.pt",    "bare.pt",
    "protocol2.pt",       "protocol3.pt",       "protocol4.pt", "protocol5.pt",
    "legacy2.pt",         "legacy4.pt",         "legacy1.pt",   "protocol1.pt",
    "dtypes.safetensors", "nothing.safetensors"};
constexpr const char* kOnlyCut[] = {
    "rank.distcp",     "matrix.npy",  "version2.npy",       "objects.npy", "dtypes.npz",
    "streamed.npz",    "arrays3.pkl", "arrays4.pkl",        "arrays5.pkl", "flat.pdparams",
    "nested.pdparams", "adam.pdopt",  "combined.pdiparams", "model.gguf",  "aligned.gguf",
    "plain.h5",        "model.keras"};

std::string test_name(const ::testing::TestParamInfo<const char*>& parameter) {
  std::string name = parameter.param;
  std::ranges::replace(name, '.', '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(Judged, GoodFile, ::testing::ValuesIn(kJudged), test_name);
INSTANTIATE_TEST_SUITE_P(Judged, AnyFile, ::testing::ValuesIn(kJudged), test_name);
INSTANTIATE_TEST_SUITE_P(OnlyCut, AnyFile, ::testing::ValuesIn(kOnlyCut), test_name);

TEST(UnknownFile, IsGivenUpAfterAboutOneKiB) {
  for (const std::string& file : {random_bytes(4096, 1), std::string(4096, '\0')}) {
    const auto scanner = scan(file, 1);
    EXPECT_TRUE(scanner.done());
    EXPECT_LE(scanner.position(), 1040U);
    EXPECT_EQ(scanner.format(), "");
    EXPECT_FALSE(scanner.whole(file.size()));
  }
}

TEST(UnknownFile, StillMovesThePositionOnceDone) {
  formats::Scanner scanner;
  scanner.feed({});
  EXPECT_FALSE(scanner.whole(0));
  scanner.feed(bytes_of(random_bytes(2000, 1)));
  scanner.feed(bytes_of("more"));
  EXPECT_EQ(scanner.position(), 2004U);
}

}  // namespace
}  // namespace ckptfs::test
