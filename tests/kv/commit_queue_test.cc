#include "ckptfs/kv/commit_queue.h"

#include "kv/fixture.h"
#include "support/files.h"

namespace ckptfs::test {
namespace {

class CommitQueueTest : public RocksTest {
 protected:
  std::shared_ptr<GatedToken> token_ = std::make_shared<GatedToken>();
  kv::Spool spool_{system_disk(), directory_ / "spool", health_};
  kv::CommitQueue queue_{*rocks_, spool_, health_};
};

TEST_F(CommitQueueTest, LaterChangesAreVisibleButWaitBehindAToken) {
  must(put(queue_, "before", "1"));
  must(put(queue_, "file", "2", token_));
  must(put(queue_, "marker", "3"));
  token_->gate.wait_until_reached();
  EXPECT_EQ(must(queue_.get("marker")), "3");
  EXPECT_EQ(must(rocks_->scan({"a", "z"}, 9)), (std::vector<kv::Row>{{"before", "1"}}));

  std::jthread syncer([&] { must(queue_.sync()); });
  EXPECT_TRUE(eventually([&] { return token_->hurried.load(); }));
  token_->gate.open();
  syncer.join();
  EXPECT_EQ(must(rocks_->get("marker")), "3");
  EXPECT_EQ(token_.use_count(), 1);
}

TEST_F(CommitQueueTest, AFailedTokenStopsAllThatFollows) {
  token_->outcome = fail(Errc::io, "the pack did not sync");
  must(put(queue_, "file", "1", token_));
  must(put(queue_, "marker", "2"));
  token_->gate.open();
  EXPECT_TRUE(fails_with(queue_.sync(), Errc::io, "the pack did not sync"));
  EXPECT_TRUE(fails_with(put(queue_, "more", "3"), Errc::io));
  EXPECT_EQ(must(rocks_->scan({"a", "z"}, 9)), std::vector<kv::Row>());
}

TEST_F(CommitQueueTest, AFullQueueMakesWritersWait) {
  constexpr size_t kBound = kv::CommitQueue::kMaxTransactions;
  must(put(queue_, "first", "", token_));
  std::jthread writer([&] {
    for (size_t i = 0; i < kBound + 100; ++i) must(put(queue_, "count", std::to_string(i)));
  });
  EXPECT_TRUE(eventually([&] { return token_->hurried.load(); }));
  EXPECT_EQ(queue_.length(), kBound);
  token_->gate.open();
  writer.join();
  must(queue_.sync());
  EXPECT_EQ(must(rocks_->get("count")), std::to_string(kBound + 99));
}

}  // namespace
}  // namespace ckptfs::test
