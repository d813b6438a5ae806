#include "store/chunk_digest.h"

#include <gtest/gtest.h>

#include "support/data.h"

namespace ckptfs::test {
namespace {

using store::chunk_digest;
using store::Lanes;

// Worked out with Python's hashlib, as docs/format.md describes it.
TEST(ChunkDigest, IsWhatTheFormatSays) {
  std::string plain;
  for (int i = 0; i < 200'000; ++i) plain += static_cast<char>(i % 251);
  EXPECT_EQ(to_hex(chunk_digest(bytes_of(plain)).bytes),
            "0703de5c73e11885fd204bee71e649a6676c477f329be370ad2e81a55f537d30");
}

class ChunkDigestInLanes : public testing::TestWithParam<Lanes> {};

TEST_P(ChunkDigestInLanes, IsTheSameAsInOne) {
  if (!can_use(GetParam())) GTEST_SKIP() << "this CPU or build lacks these lanes";
  const std::string data = random_bytes(kMiB + 200, 1);
  // Every way for the last leaf to end in SHA-256's padding, at every number of leaves.
  for (size_t step = 0; step < 192; ++step) {
    const size_t size = (step % 64 + 1) * 16 * kKiB + step - 64;
    const Bytes plain = bytes_of(data).subspan(step % 7, size);
    ASSERT_EQ(chunk_digest(plain, GetParam()), chunk_digest(plain, Lanes::one)) << size;
  }
}

INSTANTIATE_TEST_SUITE_P(Each, ChunkDigestInLanes,
                         testing::Values(Lanes::sse, Lanes::avx2, Lanes::avx512));

}  // namespace
}  // namespace ckptfs::test
