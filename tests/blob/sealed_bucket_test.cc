#include "ckptfs/blob/sealed_bucket.h"

#include "support/data.h"
#include "support/expect.h"
#include "support/memory_bucket.h"

namespace ckptfs::test {
namespace {

constexpr size_t kFrame = 64 * kKiB;
constexpr size_t kSealedFrame = kFrame + 28;

class SealedBucketTest : public ::testing::Test {
 protected:
  Result<std::string> read(const std::string& name, uint64_t offset = 0, size_t limit = kMiB) {
    std::string bytes;
    TRY(sealed_->read(name, offset, limit, bytes));
    return bytes;
  }

  MemoryBucket below_;
  const std::unique_ptr<blob::Bucket> sealed_ = blob::sealed(below_, {"secret", "salt"});
};

TEST_F(SealedBucketTest, AnyRangeOfAnySize) {
  for (const size_t size : {size_t{0}, size_t{1}, kFrame - 1, kFrame, kFrame + 1, 3 * kFrame}) {
    const std::string name = std::to_string(size);
    const std::string bytes = random_bytes(size, size);
    must(sealed_->create(name, bytes_of(bytes)));
    for (const size_t offset : {size_t{0}, size / 2, size}) {
      for (const size_t limit : {size_t{1}, kFrame, kFrame + 7, size_t{kMiB}}) {
        EXPECT_TRUE(must(read(name, offset, limit)) == bytes.substr(offset, limit)) << name;
      }
    }
  }
}

TEST_F(SealedBucketTest, ChangedCutSwappedOrRenamedObjectsAreRefused) {
  must(sealed_->create("a", bytes_of(random_bytes(2 * kFrame + 5, 1))));
  const std::string sound = below_.objects().at("a");
  const std::string first = sound.substr(0, kSealedFrame);
  const std::string second = sound.substr(kSealedFrame, kSealedFrame);
  const std::string swapped = second + first + sound.substr(2 * kSealedFrame);
  std::string changed = sound;
  changed[100] ^= 1;
  for (const std::string& bytes : {changed, first + second, swapped, sound + "x", std::string()}) {
    below_.set_objects({{"a", bytes}});
    EXPECT_TRUE(fails_with(read("a"), Errc::corrupt));
  }
  below_.set_objects({{"b", sound}});
  EXPECT_TRUE(fails_with(read("b"), Errc::corrupt));
}

TEST_F(SealedBucketTest, TheSameBytesUnderTheSameNameGetNewNonces) {
  must(sealed_->create("a", bytes_of("bytes")));
  const std::string first = below_.objects().at("a");
  must(sealed_->remove("a"));
  must(sealed_->create("a", bytes_of("bytes")));
  EXPECT_NE(below_.objects().at("a").substr(0, 12), first.substr(0, 12));
}

// From `openssl kdf -keylen 32 -kdfopt digest:SHA256 -kdfopt key:secret -kdfopt salt:salt
// -kdfopt "info:object a" HKDF`.
TEST(KeysTest, AreHkdf) {
  EXPECT_EQ(to_hex(blob::Keys("secret", "salt").of_object("a").bytes),
            "cff108f19a9f69edc1c61df7d4ce6523e8cb400325d0bfd7842bab7a42b97c06");
}

}  // namespace
}  // namespace ckptfs::test
