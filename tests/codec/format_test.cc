#include <random>

#include "arrays.h"
#include "ckptfs/base/hash.h"
#include "support/expect.h"

// The literals here are what stores on disk hold. They must decode for ever.
namespace ckptfs::test {
namespace {

std::string from_hex(std::string hex) {
  std::erase(hex, ' ');
  return array_of<uint8_t>(
      hex.size() / 2, [&](size_t at) { return std::stoi(hex.substr(2 * at, 2), nullptr, 16); });
}

void expect_decodes(const std::string& stored_hex, const std::string& plain_hex) {
  const std::string plain = from_hex(plain_hex);
  EXPECT_EQ(to_hex(bytes_of(must(decoded(from_hex(stored_hex), plain.size())))),
            to_hex(bytes_of(plain)));
}

TEST(Format, Raw) {
  expect_decodes("00 616263", "616263");
  EXPECT_EQ(encoded("abc", {}), from_hex("00 616263"));
}

TEST(Format, Zstd) { expect_decodes("01 28b52ffd 2005 2b0000 61", "6161616161"); }

TEST(Format, IntegerPlanesWithHeadAndTail) {
  expect_decodes("02 02 01 00 06 0000 aa bb 0103 0204", "aa 0102 0304 bb");
  expect_decodes("02 08 00 00 08 0000000000000000 0102030405060708", "0102030405060708");
}

TEST(Format, RawPlanesComeBeforeCodedOnes) {
  // The floats 1.0 and -1.5.
  expect_decodes(
      "02 04 00 01 08 01010002 0081 01000000 00 01000000 00 0a000000 28b52ffd 2002 130000 7f",
      "0000803f 0000c0bf");
}

TEST(Format, EncoderWritesConstantPlanes) {
  EXPECT_EQ(encoded(array_of<uint16_t>(500, [](size_t) { return 0xbfc0; }) + "x", {2, true}),
            from_hex("02 02 00 01 e907 0101 78 01000000 81 01000000 7f"));
}

TEST(Format, RefusesWhatItDoesNotKnow) {
  const auto refuses = [](const std::string& hex, std::string_view words) {
    return fails_with(decoded(from_hex(hex), 2), Errc::unsupported, words);
  };
  EXPECT_TRUE(refuses("04 0102", "method 4"));
  EXPECT_TRUE(refuses("02 02 00 02 02 0000 0102", "transform 2"));
  EXPECT_TRUE(refuses("02 10 00 00 02 0000 0102", "width 16"));
  EXPECT_TRUE(refuses("02 02 00 00 02 0003 01 01000000 02", "plane coder 3"));
}

TEST(Format, RefusesWhatCannotBe) {
  const auto refuses = [](const std::string& hex, std::string_view words) {
    return fails_with(decoded(from_hex(hex), 2), Errc::corrupt, words);
  };
  EXPECT_TRUE(refuses("02 02 02 00 02 0000 0102", "phase"));
  EXPECT_TRUE(refuses("02 04 03 00 02 00000000 010203", "phase"));
  EXPECT_TRUE(refuses("02 02 00 00 02 0001 01 00000000", "constant"));
  EXPECT_TRUE(refuses("02 02 00 00 02 0002 01 ffffffff", "cut short"));
  EXPECT_TRUE(refuses("01 28b52ffd 2001 0b0000 61 28b52ffd 2001 0b0000 61", "frame"));
}

TEST(Damage, AnyOtherLengthFails) {
  for (const Array& array : typical_arrays()) {
    SCOPED_TRACE(array.name);
    const std::string plain = array.bytes.substr(0, 1024);
    const std::string stored = encoded(plain, array.element);
    for (size_t size : {0, 1016, 1023, 1025, 1032}) {
      EXPECT_TRUE(fails_with(decoded(stored, size), Errc::corrupt));
    }
    EXPECT_TRUE(fails_with(decoded(stored + '\0', plain.size()), Errc::corrupt));
    for (size_t size = 0; size < stored.size(); ++size) {
      ASSERT_TRUE(fails_with(decoded(stored.substr(0, size), plain.size()), Errc::corrupt));
    }
  }
}

TEST(Damage, ChangedBytesHarmNoLaterCall) {
  std::mt19937_64 random(7);
  for (const Array& array : typical_arrays()) {
    const std::string plain = array.bytes.substr(1, 3001);
    const std::string stored = encoded(plain, {});
    for (int round = 0; round < 1000; ++round) {
      std::string damaged = stored;
      for (int change = 0; change <= round % 3; ++change) {
        // Small values near the front make headers that are nearly right.
        const bool in_header = random() % 2;
        damaged[random() % (in_header ? 16 : stored.size()) % stored.size()] =
            static_cast<char>(random() % (in_header ? 9 : 256));
      }
      const Result<std::string> result = decoded(damaged, plain.size());
      ASSERT_TRUE(result || result.is(Errc::corrupt) || result.is(Errc::unsupported));
    }
    EXPECT_TRUE(must(decoded(stored, plain.size())) == plain) << array.name;
  }
}

}  // namespace
}  // namespace ckptfs::test
