#include "fuse/lookout.h"

#include "support/expect.h"
#include "support/fake_cores.h"
#include "support/files.h"

namespace ckptfs::test {
namespace {

constexpr int kNeverReady = -1;

class LookoutTest : public testing::Test {
 protected:
  static bool watches_after(int small_requests, fuse::Lookout& lookout) {
    for (int i = 0; i < small_requests; ++i) lookout.note(false);
    return lookout.watch(kNeverReady);
  }

  FakeCores cores_;
  fuse::Lookout lookout_{2, cores_.root()};
};

TEST_F(LookoutTest, WatchesOnlyInALongRunOfSmallRequests) {
  cores_.pass(0, 100);
  EXPECT_FALSE(watches_after(63, lookout_));
  EXPECT_TRUE(watches_after(1, lookout_));
  lookout_.note(true);
  EXPECT_FALSE(watches_after(63, lookout_));
}

TEST_F(LookoutTest, StopsWhileTheCoresAreBusy) {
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

TEST_F(LookoutTest, NeverWatchesOnOneCoreOrWhereTheKernelCountsNothing) {
  EXPECT_FALSE(watches_after(64, lookout_));
  cores_.pass(0, 100);
  fuse::Lookout alone(1, cores_.root());
  EXPECT_FALSE(watches_after(64, alone));
}

}  // namespace
}  // namespace ckptfs::test
