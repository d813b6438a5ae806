#include <gtest/gtest.h>

#include <cstring>

#include "formats/scan.h"

namespace ckptfs::test {
namespace {

using namespace std::string_literals;

std::string local_header(const std::string& name) {
  return "PK\3\4\0\0\x08\0"s + std::string(18, '\0') + little_endian(name.size(), 4) + name;
}

std::string entry(const std::string& name, const std::string& data) {
  const std::string size = little_endian(data.size(), 4);
  return local_header(name) + data + "PK\7\x08" + "crc!" + size + size;
}

std::string text(const std::string& value) { return "X" + little_endian(value.size(), 4) + value; }

// The opcodes for a storage with the key "7".
std::string storage(const std::string& type = "FloatStorage", const std::string& count = "K\1") {
  return "(" + text("storage") + "ctorch\n" + type + "\n" + text("7") + text("cpu") + count + "tQ";
}

std::string repeat(const std::string& piece, size_t count) {
  std::string all;
  while (count-- > 0) all += piece;
  return all;
}

void expect_unfinished(const std::string& file) {
  const auto scanner = scan(file, 5);
  EXPECT_EQ(scanner.format(), "torch");
  EXPECT_FALSE(scanner.whole(file.size()));
}

void expect_unjudged(const std::string& file) {
  const auto scanner = scan(file);
  EXPECT_TRUE(scanner.done());
  EXPECT_EQ(scanner.format(), "");
  EXPECT_FALSE(scanner.whole(file.size()));
}

TEST(Torch, CtrlCLeavesAnUnfinishedFile) { expect_unfinished(fixture("interrupted.pt")); }

TEST(Torch, APicklingErrorLeavesAnUnfinishedFile) { expect_unfinished(fixture("unpicklable.pt")); }

TEST(Torch, ZerosInPlaceOfARecordAreUnfinished) {
  expect_unfinished(entry("a/data.pkl", "N.") + std::string(100, '\0'));
}

TEST(Torch, ZipsEndToEndAreNotCalledBroken) {
  const std::string zip = fixture("bare.pt");
  const std::string file = zip + zip + std::string(8, '\0');
  for (size_t size = zip.size() + 1; size <= file.size(); ++size) {
    ASSERT_EQ(scan(file.substr(0, size), zip.size()).format(), "") << size;
  }
  expect_unjudged(zip + "other bytes");
}

TEST(Torch, ListsZipsEndToEndUpToTheBoundOnTensors) {
  const std::string zip = fixture("bare.pt");
  formats::Scanner scanner;
  for (int i = 0; i <= 1 << 16; ++i) scanner.feed(bytes_of(zip));
  EXPECT_TRUE(scanner.done());
  ASSERT_EQ(scanner.tensors().size(), 1U << 16);
  EXPECT_EQ(scanner.tensors().back().name, "65535/0");
  EXPECT_EQ(scanner.tensors().back().offset, 65535 * zip.size() + scanner.tensors()[0].offset);
}

TEST(Torch, IsNotWrittenOffBeforeItsFirstNameHasCome) {
  const std::string file = fixture("bare.pt");
  for (size_t size = 0; size < 128; ++size) {
    ASSERT_FALSE(scan(file.substr(0, size)).is_unjudged()) << size;
  }
  EXPECT_TRUE(scan(fixture("dtypes.npz").substr(0, 100)).is_unjudged());
}

TEST(Torch, OtherZipsAreUnknown) {
  expect_unjudged(entry("data.pkl", "N."));
  expect_unjudged(entry("a/version", "3\n"));
  expect_unjudged(entry("a/readme", "") + fixture("bare.pt"));
  const std::string failed = fixture("unpicklable.pt");
  const std::string version = failed.substr(0, failed.find("PK\3\4", 1));
  expect_unjudged(version + entry("unpicklable/data.pkl", "N."));
}

TEST(Torch, PassesOverAFalseDescriptorInAnEntryOfUnknownSize) {
  const std::string file = entry("a/data.pkl", storage() + ".") +
                           entry("a/notes", "x" + entry("inner", "zip")) +
                           entry("a/data/7", "abcd");
  EXPECT_EQ(found_tensors(scan(file, 3), file), std::vector{"7 4 1 61626364"s});
}

TEST(Torch, DoesNotJudgeEntriesItDoesNotUnderstand) {
  const std::string pickle = entry("a/data.pkl", storage() + ".");
  expect_unjudged(pickle + entry("a/data/8", "abcd"));
  expect_unjudged(pickle + entry("a/data/7", "longer than said"));
  expect_unjudged(pickle + repeat(entry("a/data/7", "abcd"), 2));
  expect_unjudged(pickle + entry("a/notes", std::string(kMiB + 1, 'x')));
}

TEST(Torch, DoesNotJudgePicklesItDoesNotUnderstand) {
  const std::string pickles[] = {
      "\xff",
      "0",
      "Nt",
      "h\5",
      text("another id") + "Q",
      storage("NewStorage"),
      storage("FloatStorage", "J\xff\xff\xff\xff"),
      storage() + storage("DoubleStorage"),
      "\x8e" + little_endian(UINT64_MAX, 8),
      "Nr\xff\xff\xff\xff",
      "c" + std::string(600, 'm'),
      std::string((1 << 17) + 1, 'N'),
      std::string((1 << 17) + 1, '(') + "N",
      "N" + std::string((9 << 16) + 1, '\x85'),
      "]" + repeat("(" + std::string(1024, 'N') + "e", 1537),
      repeat(text(std::string(512, 't')), 16385),
  };
  for (const std::string& pickle : pickles) {
    SCOPED_TRACE(&pickle - pickles);
    expect_unjudged(entry("a/data.pkl", pickle + "."));
  }
}

TEST(Torch, FallsBackOnTheKeyWhenAPathIsTooDeepOrLong) {
  const std::string too_long = repeat("}" + text(std::string(300, 'k')), 2) + storage() + "ss";
  for (const std::string& pickle : {storage() + std::string(100'000, '\x85'), too_long}) {
    const auto scanner = scan(entry("a/data.pkl", pickle + ".") + local_header("a/data/7"));
    EXPECT_EQ(scanner.format(), "torch");
    EXPECT_EQ(scanner.tensors().at(0).name, "7");
  }
}

TEST(Torch, JumpsOverLargeBytesInThePickle) {
  const std::string start = local_header("a/data.pkl") + "\x8e" + little_endian(5 * kGiB, 8);
  EXPECT_EQ(scan(start).position(), start.size() + 5 * kGiB);
}

TEST(Torch, GoesPast4GiB) {
  const std::string sparse = fixture("past_4gib.sparse");
  struct {
    uint64_t offset;
    uint64_t size;
  } large{};
  std::memcpy(&large, sparse.data(), sizeof large);
  const std::string before = sparse.substr(sizeof large, large.offset);
  const std::string after = sparse.substr(sizeof large + large.offset);

  auto scanner = scan(before);
  const uint64_t large_end = large.offset + large.size;
  ASSERT_GT(large.size, 4 * kGiB);
  ASSERT_EQ(scanner.position(), large_end);
  scanner.feed(bytes_of(after));
  EXPECT_TRUE(scanner.whole(large_end + after.size()));
  ASSERT_EQ(scanner.tensors().size(), 2U);
  EXPECT_EQ(scanner.tensors()[0].offset, large.offset);
  EXPECT_EQ(scanner.tensors()[0].size, large.size);
  const formats::Tensor& last = scanner.tensors()[1];
  EXPECT_EQ(last.name, "after");
  EXPECT_EQ(after.substr(last.offset - large_end, last.size),
            little_endian(0, 8) + little_endian(1, 8) + little_endian(2, 8));
}

}  // namespace
}  // namespace ckptfs::test
