#include "codec/exponent_frame.h"

#include <gtest/gtest.h>
#include <zstd.h>

#include <algorithm>
#include <random>

namespace ckptfs::codec {
namespace {

// From gentle to so steep that unlimited codes would be too long, with rare symbols that the sample
// misses, and with stretches that it misrepresents.
std::vector<uint8_t> skewed_plane(std::mt19937_64& random) {
  std::vector<uint8_t> plane(16 * kKiB + random() % (random() % 4 == 0 ? 300 * kKiB : 9));
  const uint64_t top = 1 + random() % 128;
  const uint64_t step = 1 + random() % 3;
  const uint64_t spread = 1 + random() % (random() % 2 == 0 ? 4 : 100);
  uint8_t* const bytes = plane.data();
  for (size_t i = 0; i < plane.size(); ++i) {
    const uint64_t word = random();
    const uint64_t drop =
        __builtin_ctzll(word | uint64_t{1} << 30) / step * spread + (word >> 40) % spread;
    bytes[i] = static_cast<uint8_t>(top - std::min(top, drop));
  }
  for (int rare = 0; rare < 3; ++rare)
    plane[random() % plane.size()] = static_cast<uint8_t>(random() % 129);
  return plane;
}

// Of its exact size, so that a sanitizer sees any read past it.
std::vector<uint8_t> frame_of(const std::vector<uint8_t>& plane) {
  std::vector<uint8_t> room(2 * plane.size());
  return {room.data(), room.data() + write_exponent_frame(plane, room)};
}

std::vector<uint8_t> by_libzstd(const std::vector<uint8_t>& frame, size_t size) {
  std::vector<uint8_t> plane(size);
  if (ZSTD_decompress(plane.data(), size, frame.data(), frame.size()) != size) plane.clear();
  return plane;
}

TEST(ExponentFrame, LibzstdDecodesWhatItWrites) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 400; ++round) {
    const std::vector<uint8_t> plane = skewed_plane(random);
    const std::vector<uint8_t> frame = frame_of(plane);
    ASSERT_TRUE(by_libzstd(frame, plane.size()) == plane) << round;
  }
}

TEST(ExponentFrame, DeclinesWhatItCannotCodeAndStaysInItsRoom) {
  std::vector<uint8_t> frame(64 * kKiB);
  std::vector<uint8_t> plane(32 * kKiB, 0);
  EXPECT_EQ(write_exponent_frame(plane, frame), 0U);
  plane.assign(plane.size(), 120);
  EXPECT_GT(write_exponent_frame(plane, frame), 0U);
  plane.back() = 129;
  EXPECT_EQ(write_exponent_frame(plane, frame), 0U);

  std::mt19937_64 random(2);
  for (uint8_t& byte : plane) byte = static_cast<uint8_t>(random() % 129);
  frame.assign(frame.size(), 0xee);
  EXPECT_EQ(write_exponent_frame(plane, MutableBytes(frame).first(20 * kKiB)), 0U);
  EXPECT_EQ(std::count(frame.begin() + 20 * kKiB, frame.end(), 0xee), 44 * 1024);
}

}  // namespace
}  // namespace ckptfs::codec
