#include <future>

#include "support/data.h"
#include "support/files.h"
#include "support/memory_bucket.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

// A shared store whose bucket can go away. No request is tried again.
class OutageTest : public VolumeTest {
 protected:
  OutageTest() : VolumeTest(/*shared=*/true) {
    volume_.reset();
    config_.bucket.url = "s3://bucket/prefix";
    config_.bucket.patience = std::chrono::seconds(0);
    config_.bucket.open_bucket = [this] { return std::make_unique<MemoryBucket>(bucket_); };
    config_.sharing.open_database = empty_database();
    path_ = directory_ / "in-a-bucket";
    bucket_.set_hook([this](const MemoryBucket::Objects&) -> Status {
      if (!away_) return {};
      ++refusals_;
      return fail(Errc::unavailable, "the bucket is away");
    });
    reopen();
  }
  ~OutageTest() override { volume_.reset(); }

  MemoryBucket bucket_;
  std::atomic<bool> away_ = false;
  std::atomic<int> refusals_ = 0;
};

TEST_F(OutageTest, ASaveOutlastsTheRetriesOfItsRequests) {
  const std::string bytes = random_bytes(kMiB, 1);
  away_ = true;
  auto saving = std::async(std::launch::async, [&] { save("file", bytes); });
  EXPECT_TRUE(eventually([&] { return refusals_ >= 2; }));
  EXPECT_EQ(volume_->status().errors,
            std::vector<std::string>{"uploads are held up: the bucket is away"});
  away_ = false;
  saving.get();
  EXPECT_EQ(volume_->status().errors, std::vector<std::string>());
  reopen();
  EXPECT_TRUE(load("file") == bytes);
}

}  // namespace
}  // namespace ckptfs::test
