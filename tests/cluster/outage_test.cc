#include <future>

#include "ckptfs/kv/tables.h"
#include "support/data.h"
#include "support/files.h"
#include "support/memory_bucket.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

// A shared store whose bucket can go away.
class OutageTest : public VolumeTest {
 protected:
  OutageTest() : VolumeTest(/*shared=*/true) {
    volume_.reset();
    config_.bucket.url = "s3://bucket/prefix";
    config_.bucket.patience = std::chrono::seconds(2);
    config_.bucket.open_bucket = [this] { return std::make_unique<MemoryBucket>(bucket_); };
    config_.sharing.open_database = empty_database();
    path_ = directory_ / "in-a-bucket";
    bucket_.set_hook([this](const MemoryBucket::Objects&) -> Status {
      if (!away_) return {};
      ++refusals_;
      return fail(refusal_, "the bucket is away");
    });
    reopen();
  }
  ~OutageTest() override { volume_.reset(); }

  MemoryBucket bucket_;
  std::atomic<bool> away_ = false;
  std::atomic<Errc> refusal_ = Errc::unavailable;
  std::atomic<int> refusals_ = 0;
};

TEST_F(OutageTest, AFailedSaveCallsForReopeningOnceTheBucketIsBack) {
  save("first", random_bytes(kMiB, 2));
  EXPECT_EQ(volume_->reason_to_reopen(), std::nullopt);
  refusal_ = Errc::denied;
  away_ = true;
  EXPECT_THROW(save("file", random_bytes(kMiB, 1)), std::runtime_error);
  EXPECT_GT(refusals_, 2);
  EXPECT_EQ(volume_->reason_to_reopen(), std::nullopt);
  away_ = false;
  EXPECT_EQ(volume_->reason_to_reopen(), "the bucket is away");
}

TEST_F(OutageTest, NoIdIsGivenTwiceThoughItsCounterGoesBack) {
  std::set<uint64_t> ids;
  for (int round = 0; round < 3; ++round) {
    must(volume_->records().transact([&](kv::Transaction& transaction) {
      for (const char* counter : {"a", "b"}) transaction.remove(kv::counter_key(counter));
      return Status();
    }));
    reopen();
    for (int i = 0; i < 3; ++i)
      EXPECT_TRUE(ids.insert(must(volume_->records().reserve_ids("a", 1)).first).second);
    uint64_t id = 0;
    must(volume_->records().transact([&](kv::Transaction& transaction) -> Status {
      id = TRY(transaction.new_id("b"));
      return {};
    }));
    EXPECT_TRUE(ids.insert(~id).second);
  }
}

TEST_F(OutageTest, ASaveOutlastsTheRetriesOfItsRequests) {
  const std::string bytes = random_bytes(kMiB, 1);
  save("first", random_bytes(kMiB, 2));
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
