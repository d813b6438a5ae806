#include <gtest/gtest.h>

#include "formats/scan.h"

namespace ckptfs::test {
namespace {

std::string replaced(std::string file, std::string_view from, std::string_view to) {
  return file.replace(file.find(from), from.size(), to);
}

void expect_unjudged(const std::string& file) {
  const auto scanner = scan(file);
  EXPECT_TRUE(scanner.done());
  EXPECT_EQ(scanner.format(), "");
}

TEST(TorchLegacy, SavesEndToEndAreNotCalledBroken) {
  const std::string file = fixture("legacy2.pt");
  expect_unjudged(file + file);
}

TEST(TorchLegacy, AnotherMagicNumberOrVersionIsUnknown) {
  expect_unjudged(replaced(fixture("legacy4.pt"), "\x50\x19.", "\x50\x18."));
  expect_unjudged(replaced(fixture("legacy2.pt"), "M\xe9\x03.", "M\xea\x03."));
}

TEST(TorchLegacy, ACountThatDisagreesWithThePickleIsUnknown) {
  std::string file = fixture("legacy2.pt");
  file.at(scan(file).tensors().at(0).offset - 8) ^= 1;
  expect_unjudged(file);
}

TEST(TorchLegacy, KeysMustBeThoseOfTheObject) {
  const std::string file = fixture("legacy2.pt");
  const size_t keys_at = file.rfind("\x80\2]q", scan(file).tensors().at(0).offset);
  const std::string before_keys = file.substr(0, keys_at);
  expect_unjudged(before_keys + "].");
  expect_unjudged(before_keys + "]U\1xa.");
  expect_unjudged(before_keys + "N.");
}

}  // namespace
}  // namespace ckptfs::test
