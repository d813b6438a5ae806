#include "ckptfs/codec/delta.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <random>

#include "arrays.h"
#include "ckptfs/base/hash.h"
#include "support/data.h"
#include "support/expect.h"

namespace ckptfs::test {
namespace {

using codec::Alignment;

// In buffers that end with the data, so that a sanitizer sees any overrun.
std::vector<uint8_t> exact(std::string_view bytes) { return {bytes.begin(), bytes.end()}; }

std::string delta_of(std::string_view plain, std::string_view base, Alignment alignment) {
  std::vector<uint8_t> room(3 * plain.size() + 8 * kKiB);
  room.resize(codec::encode_delta(exact(plain), exact(base), alignment, room).value());
  return std::string(text_of(room));
}

Result<std::string> undone(std::string_view stored, std::string_view base, size_t size) {
  std::vector<uint8_t> plain(size);
  TRY(codec::decode_delta(exact(stored), exact(base), plain));
  return std::string(text_of(plain));
}

double percent(const std::string& plain, const std::string& base, Alignment alignment) {
  const std::string stored = delta_of(plain, base, alignment);
  EXPECT_TRUE(must(undone(stored, base, plain.size())) == plain);
  return 100.0 * static_cast<double>(stored.size()) / static_cast<double>(plain.size());
}

// fp32 values without their `dropped` low bytes.
std::string narrowed(const std::string& values, size_t dropped) {
  std::string out;
  for (size_t at = 0; at < values.size(); at += 4) out += values.substr(at + dropped, 4 - dropped);
  return out;
}

std::string with_special_values(std::string values, std::mt19937_64& random) {
  // Both zeros and infinities, NaNs with payloads, denormals, and the largest finite values.
  constexpr std::array<uint32_t, 10> kBits = {0,          0x80000000, 0x7f800000, 0xff800000,
                                              0x7fc00001, 0xffffffff, 1,          0x807fffff,
                                              0x7f7fffff, 0xff7fffff};
  for (size_t at = 0; at + 4 <= values.size(); at += 4 * (1 + random() % 8)) {
    std::memcpy(&values[at], &kBits[random() % kBits.size()], 4);
  }
  return values;
}

struct Case {
  std::string plain;
  std::string base;
  Alignment alignment;
};

Case random_case(uint64_t seed) {
  std::mt19937_64 random(seed);
  const size_t count = random() % (seed % 8 == 0 ? 20000 : 600);
  std::string base =
      random() % 4 == 0 ? random_bytes(4 * count, seed) : random_weights(count, seed);
  std::string plain = trained(base, seed + 1);
  switch (random() % 6) {
    case 0: plain = random_bytes(plain.size(), seed + 2); break;
    case 1: plain = with_special_values(plain, random); break;
    case 2: base = with_special_values(base, random); break;
    case 3: plain.replace(0, plain.size() / 2, base, 0, plain.size() / 2); break;
    case 4: std::tie(plain, base) = std::pair(narrowed(plain, 2), narrowed(base, 2)); break;
    default: plain = base;
  }
  plain += random_bytes(random() % 9, seed);
  if (random() % 4 == 0) base.resize(random() % (base.size() + 9));
  const auto width = static_cast<uint8_t>(1 << random() % 5 >> 1);
  const auto phase =
      static_cast<uint8_t>(std::min(random() % 3 == 0 ? random() % 8 : 0, plain.size()));
  const int64_t shift = random() % 4 == 0 ? static_cast<int64_t>(random() % 4000) - 2000 : 0;
  return {plain, base, {shift, width, phase}};
}

TEST(Delta, AnyBytesComeBackExactlyAndEveryTargetAgrees) {
  const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  ASSERT_EQ(targets.back(), HWY_STATIC_TARGET);
  for (uint64_t seed = 0; seed < 600; ++seed) {
    const auto [plain, base, alignment] = random_case(seed);
    const std::string stored = delta_of(plain, base, alignment);
    for (const int64_t target : targets) {
      SCOPED_TRACE(fmt::format("seed {}, {}", seed, hwy::TargetName(target)));
      hwy::SetSupportedTargetsForTest(target);
      const bool same_form = delta_of(plain, base, alignment) == stored;
      const Result<std::string> back = undone(stored, base, plain.size());
      hwy::SetSupportedTargetsForTest(0);
      ASSERT_TRUE(same_form);
      ASSERT_TRUE(back && *back == plain);
    }
  }
}

TEST(Delta, SmallStepsOfEveryTypeAreSmall) {
  const std::string base = random_weights(100000, 1);
  const std::string plain = trained(base, 2);
  EXPECT_LT(percent(plain, base, {0, 4}), 62);
  EXPECT_LT(percent(narrowed(plain, 2), narrowed(base, 2), {0, 2}), 23);
  EXPECT_LT(percent(narrowed(plain, 3), narrowed(base, 3), {0, 1}), 4);

  const auto wide = [](const std::string& values) {
    return array_of<double>(values.size() / 4, [&](size_t i) {
      float value = 0;
      std::memcpy(&value, &values[4 * i], sizeof value);
      return value;
    });
  };
  EXPECT_LT(percent(wide(plain), wide(base), {0, 8}), 34);
  const auto counts = [](int64_t step) {
    return array_of<int64_t>(50000,
                             [=](size_t i) { return (i * 7919 % 1000 - 500) + step * (i % 3); });
  };
  EXPECT_LT(percent(counts(1), counts(0), {0, 8}), 4);
}

TEST(Delta, BitsThatNeverChangeCostNothing) {
  const auto cast_up = [](std::string values) {
    for (size_t at = 0; at < values.size(); at += 4) values[at] = values[at + 1] = 0;
    return values;
  };
  const std::string base = random_weights(100000, 1);
  EXPECT_LT(percent(cast_up(trained(base, 2)), cast_up(base), {0, 4}), 12);

  std::string few_rows = base;
  for (size_t at = 0; at < base.size(); at += 12800)
    few_rows.replace(at, 128, random_bytes(128, at));
  EXPECT_LT(percent(few_rows, base, {0, 4}), 1.3);
}

TEST(Delta, AShiftedArrayOfUnknownWidthIsFound) {
  const std::string base = random_weights(100000, 1);
  EXPECT_LT(percent("abc" + trained(base, 2), "header " + base, {.shift = 4}), 62);
}

TEST(Delta, WhatDoesNotFitIsNotWritten) {
  const std::string base = random_weights(20000, 1);
  const std::string plain = trained(base, 2);
  const size_t size = delta_of(plain, base, {0, 4}).size();
  for (const size_t room_size : {size_t{0}, size_t{50}, size / 2, size - 600, size - 1}) {
    std::vector<uint8_t> room(room_size);
    EXPECT_FALSE(codec::encode_delta(bytes_of(plain), bytes_of(base), {0, 4}, room));
  }
}

TEST(Delta, DamageNeverReadsOrWritesOutOfBounds) {
  size_t refused = 0;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const auto [plain, base, alignment] = random_case(seed);
    const std::string stored = delta_of(plain, base, alignment);
    std::mt19937_64 random(seed);
    EXPECT_FALSE(undone(stored.substr(0, random() % stored.size()), base, plain.size()));
    EXPECT_FALSE(undone(stored, base, plain.size() + 1));
    for (int round = 0; round < 10; ++round) {
      std::string damaged = stored;
      damaged[random() % (round % 2 == 0 ? 16 : stored.size())] ^=
          static_cast<char>(1 + random() % 255);
      refused += undone(damaged, base, plain.size()) ? 0 : 1;
    }
  }
  EXPECT_GT(refused, 1000);
}

// Stored deltas have to decode for ever, whatever becomes of the encoder.
TEST(Delta, TheStoredFormIsFixed) {
  const auto ramp = [](uint32_t step) {
    return array_of<uint16_t>(
        67, [=](size_t i) { return 0x3c00 + 37 * i + (i < 32 ? 0 : step * i * i); });
  };
  const std::string stored = from_hex(
      "0302000000010086010040d5eed9aede0a28b52ffd2001090000fd4428b52ffd600000d50100140200000100"
      "01000100010001000100010001050000050700000707000005050100070a0001048c1a76c72f180c8280c020"
      "c000c180c3320558b9858c7df8a58c7dc1f78f58bc0890585728905894eb8f58530b9058242b9058724d8c7d"
      "3c7d8c7d55ee23fa363f90580b1f9058cefe8f58af9c8c7d796c8c7dc6399058411990581cea8f584c878c7d"
      "bc568c7d8bb5117dc2c4117d6ac4117d00c4117d2803893e1702893e4f71441f7c10d107eb30a20fdb61441f"
      "ebf2883e");
  EXPECT_EQ(must(undone(stored, ramp(0), 134)), ramp(9));
}

}  // namespace
}  // namespace ckptfs::test
