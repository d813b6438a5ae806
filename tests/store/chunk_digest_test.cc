#include "store/model/chunk_digest.h"

#include <gtest/gtest.h>

#include "support/data.h"

namespace ckptfs::test {
namespace {

using store::chunk_digest;

// Worked out with Python's hashlib, as docs/internals/format.md describes it.
TEST(ChunkDigest, IsWhatTheFormatSays) {
  std::string plain;
  for (int i = 0; i < 200'000; ++i) plain += static_cast<char>(i % 251);
  EXPECT_EQ(to_hex(chunk_digest(bytes_of(plain)).bytes),
            "0703de5c73e11885fd204bee71e649a6676c477f329be370ad2e81a55f537d30");
}

TEST(ChunkDigest, IsTheSameInAnyLanes) {
  const std::span all = store::usable_sha256_lanes();
  if (all.empty()) GTEST_SKIP() << "this CPU has no lanes to hash in";
  const std::string data = random_bytes(kMiB + 200, 1);
  // Every way for the last leaf to end in SHA-256's padding, at every number of leaves.
  for (size_t step = 0; step < 192; ++step) {
    const size_t size = (step % 64 + 1) * 16 * kKiB + step - 64;
    const Bytes plain = bytes_of(data).subspan(step % 7, size);
    const Digest by_openssl = chunk_digest(plain, {});
    ASSERT_EQ(chunk_digest(plain), by_openssl) << size;
    for (const store::Sha256Lanes& kernel : all)
      ASSERT_EQ(chunk_digest(plain, {&kernel, 1}), by_openssl) << kernel.name << " " << size;
  }
}

}  // namespace
}  // namespace ckptfs::test
