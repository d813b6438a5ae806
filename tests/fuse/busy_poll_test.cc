#include "fuse/connection/busy_poll.h"

#include "support/expect.h"
#include "support/fake_cores.h"
#include "support/files.h"

namespace ckptfs::test {
namespace {

constexpr int kNeverReady = -1;

class BusyPollTest : public testing::Test {
 protected:
  static bool watches_after(int small_requests, fuse::BusyPoll& busy_poll) {
    for (int i = 0; i < small_requests; ++i) busy_poll.note(false);
    return busy_poll.watch(kNeverReady);
  }

  FakeCores cores_;
  fuse::BusyPoll lookout_{2, cores_.root()};
};

TEST_F(BusyPollTest, WatchesOnlyInALongRunOfSmallRequests) {
  cores_.pass(0, 100);
  EXPECT_FALSE(watches_after(63, lookout_));
  EXPECT_TRUE(watches_after(1, lookout_));
  lookout_.note(true);
  EXPECT_FALSE(watches_after(63, lookout_));
}

TEST_F(BusyPollTest, StopsWhileTheCoresAreBusy) {
  cores_.pass(0, 100'000);
  EXPECT_TRUE(watches_after(64, lookout_));
  const auto comes_to = [&](bool watches, int busy, int idle) {
    return eventually([&] {
      cores_.pass(busy, idle);
      return watches_after(1, lookout_) == watches;
    });
  };
  EXPECT_TRUE(comes_to(false, 180, 20));
  EXPECT_TRUE(comes_to(true, 170, 30));
}

TEST_F(BusyPollTest, NeverWatchesOnOneCoreOrWhereTheKernelCountsNothing) {
  EXPECT_FALSE(watches_after(64, lookout_));
  cores_.pass(0, 100);
  fuse::BusyPoll alone(1, cores_.root());
  EXPECT_FALSE(watches_after(64, alone));
}

}  // namespace
}  // namespace ckptfs::test
