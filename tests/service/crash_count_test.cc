#include "service/crash_count.h"

#include <gtest/gtest.h>

namespace ckptfs::test {
namespace {

using namespace std::chrono_literals;

TEST(CrashCountTest, OnlyCrashesCloseTogetherAreGivenUpOn) {
  service::CrashCount count;
  Deadline time;
  for (int crash = 0; crash < 100; ++crash) EXPECT_TRUE(count.note_crash(time += 61s));
  for (int crash = 0; crash < 3; ++crash) EXPECT_TRUE(count.note_crash(time += 1s));
  EXPECT_FALSE(count.note_crash(time + 1s));
}

TEST(CrashCountTest, OnlyKillsThatLeaveNoTimeToWorkAreGivenUpOn) {
  service::CrashCount count;
  for (int kill = 0; kill < 1000; ++kill) EXPECT_TRUE(count.note_kill(kill % 20 == 19 ? 1s : 0s));
  for (int kill = 0; kill < 29; ++kill) EXPECT_TRUE(count.note_kill(0s));
  EXPECT_FALSE(count.note_kill(0s));
}

}  // namespace
}  // namespace ckptfs::test
