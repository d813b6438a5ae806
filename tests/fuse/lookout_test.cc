#include "fuse/lookout.h"

#include <sched.h>

#include "support/expect.h"
#include "support/files.h"
#include "support/temp_directory.h"

namespace ckptfs::test {
namespace {

constexpr int kNeverReady = -1;

class LookoutTest : public testing::Test {
 protected:
  // In hundredths of a second.
  void pass(int busy, int idle) {
    busy_ += busy;
    idle_ += idle;
    write_file(root_ / "proc/stat",
               fmt::format("cpu{} {} 0 0 {} 0 0 0 0 0 0\n", ::sched_getcpu(), busy_, idle_));
  }

  static bool watches_after(int small_requests, fuse::Lookout& lookout) {
    for (int i = 0; i < small_requests; ++i) lookout.note(false);
    return lookout.watch(kNeverReady);
  }

  const TempDirectory root_;
  fuse::Lookout lookout_{2, root_.path()};
  int busy_ = 0;
  int idle_ = 0;
};

TEST_F(LookoutTest, WatchesOnlyInALongRunOfSmallRequests) {
  pass(0, 100);
  EXPECT_FALSE(watches_after(63, lookout_));
  EXPECT_TRUE(watches_after(1, lookout_));
  lookout_.note(true);
  EXPECT_FALSE(watches_after(63, lookout_));
}

TEST_F(LookoutTest, StopsWhileTheCoresAreBusy) {
  pass(0, 100'000);
  EXPECT_TRUE(watches_after(64, lookout_));
  const auto comes_to = [&](bool watches, int busy, int idle) {
    return eventually([&] {
      pass(busy, idle);
      return watches_after(1, lookout_) == watches;
    });
  };
  EXPECT_TRUE(comes_to(false, 180, 20));
  EXPECT_TRUE(comes_to(true, 170, 30));
}

TEST_F(LookoutTest, NeverWatchesOnOneCoreOrWhereTheKernelCountsNothing) {
  EXPECT_FALSE(watches_after(64, lookout_));
  pass(0, 100);
  fuse::Lookout alone(1, root_.path());
  EXPECT_FALSE(watches_after(64, alone));
}

}  // namespace
}  // namespace ckptfs::test
