#include <gtest/gtest.h>

#include "scan.h"

// The layouts that are cut at their tensors but never judged.
namespace ckptfs::test {
namespace {

using namespace std::string_literals;

TEST(Arrays, OnlySomeLayoutsNameTheirTensors) {
  for (const char* name : {"dtypes.npz", "arrays5.pkl", "flat.pdparams", "model.gguf", "bare.pt"}) {
    EXPECT_TRUE(scan(fixture(name)).names_tensors()) << name;
  }
  for (const char* name :
       {"matrix.npy", "combined.pdiparams", "rank.distcp", "plain.h5", "model.keras"}) {
    EXPECT_FALSE(scan(fixture(name)).names_tensors()) << name;
  }
}

TEST(Arrays, TheirStartShowsThatTheyAreNotJudged) {
  const auto start = [](const char* name) {
    return scan(fixture(name).substr(0, formats::Scanner::kProbeSize));
  };
  for (const char* name : {"dtypes.npz", "flat.pdparams", "combined.pdiparams", "model.keras"}) {
    EXPECT_TRUE(start(name).is_unjudged()) << name;
  }
  for (const char* name : {"dtypes.pt", "unpicklable.pt", "legacy4.pt", "dtypes.safetensors"}) {
    EXPECT_FALSE(start(name).is_unjudged()) << name;
  }
}

TEST(Paddle, GivesUpOnOddDescriptors) {
  for (const std::string& descriptor :
       {"\x08\x63\x10\x01"s, "\x08\x05\x10\x81"s, "\x08\x05\x10" + std::string(9, '\xff') + "\1"}) {
    expect_given_up(std::string(16, '\0') + little_endian(descriptor.size(), 4) + descriptor);
  }
}

TEST(Paddle, AnnouncesNoTensorAfterItsFirstByte) {
  const std::string zeros(16, '\0');
  const std::string scalar = zeros + little_endian(2, 4) + "\x08\x05" + "abcd";
  const std::string pair = zeros + little_endian(4, 4) + "\x08\x05\x10\x02" + "abcdefgh";
  const auto scanner = scan(scalar + pair);
  ASSERT_EQ(scanner.tensors().size(), 1U);
  EXPECT_EQ(scanner.tensors()[0].offset, scalar.size() + pair.size() - 8);
}

TEST(Keras, GivesUpIfNoWeightsComeSoon) {
  expect_given_up(fixture("model.keras").substr(0, 64) + std::string(9 * kMiB, ' '));
}

}  // namespace
}  // namespace ckptfs::test
