#include "history/fixture.h"
#include "support/files.h"

namespace ckptfs::test {
namespace {

using RetentionTest = HistoryTest;

TEST_F(RetentionTest, TheLastHourThenTheLastFourThenNone) {
  for (int i = 1; i <= 105; ++i) {
    save("file", std::to_string(i));
    pass(5);
  }
  EXPECT_EQ(versions("").size(), 100U);
  pass(3600);
  EXPECT_EQ(versions(""), (Names{"102", "103", "104", "105"}));
  pass(7 * 86400);
  EXPECT_EQ(versions(""), Names{});
}

TEST_F(RetentionTest, ANewPolicyReachesTheVersionsThatExistBelow) {
  mkdir("run");
  for (int i = 1; i <= 3; ++i) {
    save("run/file", std::to_string(i));
    pass();
  }
  set_policy("", {.keep_last = 1, .keep_within = 1});
  pass(61);
  EXPECT_EQ(versions("run"), Names{"3"});
}

TEST_F(RetentionTest, WhenSpaceIsShortTheOldestGoFirstAndSnapshotsStay) {
  disk_.limit_space(64 * kMiB + 12 * kMiB, packs_path());
  for (uint64_t seed = 1; seed <= 12; ++seed) {
    save("file", random_bytes(2 * kMiB, seed));
    pass();
    if (seed == 1) must(history::create_snapshot(about(""), "first"));
  }
  EXPECT_EQ(versions("").back(), "12");
  EXPECT_GE(versions("").size(), 2U);
  EXPECT_EQ(versions("").front(), std::to_string(13 - versions("").size()));
  EXPECT_TRUE(load(".ckptfs/snapshots/first/file") == random_bytes(2 * kMiB, 1));
}

TEST_F(RetentionTest, ARemovedDirectoryLeavesNothingOnceVersionsAreGone) {
  mkdir("run");
  save("run/file", random_bytes(kMiB, 1));
  pass();
  must(files().unlink({}, place_of("run/file")));
  must(files().remove_directory(place_of("run")));
  pass();
  pass(8 * 86400);
  collect();
  EXPECT_EQ(pack_bytes(), 0U);
}

}  // namespace
}  // namespace ckptfs::test
