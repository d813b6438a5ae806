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

TEST_F(RetentionTest, VersionsKeepTheirSmallFilesButOnlyTheNewestSupersededSave) {
  mkdir("run");
  for (uint64_t seed = 1; seed <= 5; ++seed) {
    save("run/config", std::to_string(seed));
    save("run/weights", random_bytes(2 * kMiB, seed));
    pass();
  }
  pass();
  for (const std::string top : {"run/.ckptfs/versions/3", ".ckptfs/versions/3/run"}) {
    EXPECT_EQ(load(top + "/config"), "3");
    EXPECT_FALSE(exists(top + "/weights"));
  }
  EXPECT_TRUE(load("run/.ckptfs/versions/4/weights") == random_bytes(2 * kMiB, 4));
  pass();
  collect();
  EXPECT_EQ(pack_bytes() / kMiB, 4U);

  pass(86400);
  must(volume_->free_garbage(progress_));
  collect();
  EXPECT_EQ(pack_bytes() / kMiB, 2U);
}

TEST_F(RetentionTest, ARestoreNeverTakesAGapForAnAbsence) {
  for (uint64_t seed = 1; seed <= 3; ++seed) {
    save("config", std::to_string(seed));
    save("weights", random_bytes(2 * kMiB, seed));
    pass();
  }
  pass();
  const auto restore = [&](bool partial) {
    return history::restore(about(""), "1", {.partial = partial}, [](const auto&) {});
  };
  EXPECT_TRUE(fails_with(restore(false), Errc::not_found, "no longer has weights"));
  EXPECT_EQ(load("config"), "3");
  must(restore(true));
  EXPECT_EQ(load("config"), "1");
  EXPECT_TRUE(load("weights") == random_bytes(2 * kMiB, 3));
}

TEST_F(RetentionTest, ATighterPolicyReachesAncestorsVersions) {
  mkdir("run");
  save("run/same", "same");
  for (int i = 1; i <= 3; ++i) {
    save("run/file", std::to_string(i));
    pass();
  }
  set_policy("run", {.keep_last = 2, .keep_within = 0});
  pass(61);
  EXPECT_FALSE(exists(".ckptfs/versions/1/run/file"));
  EXPECT_EQ(load(".ckptfs/versions/1/run/same"), "same");
  EXPECT_EQ(load(".ckptfs/versions/2/run/file"), "2");
}

TEST_F(RetentionTest, AProgramInsideAVersionGoesOnWhenThatIsThinned) {
  save("config", "first");
  save("weights", random_bytes(2 * kMiB, 1));
  pass();
  const InodeId version = id_of(".ckptfs/versions/1");
  for (uint64_t seed = 2; seed <= 4; ++seed) {
    save("weights", random_bytes(2 * kMiB, seed));
    pass();
  }
  pass();
  EXPECT_TRUE(files().lookup({version, "config"}));
  EXPECT_EQ(must(files().list(version, fs::kLastDotCookie, 9)).size(), 1U);
}

TEST_F(RetentionTest, WhenSpaceIsShortTheOldestGoFirstAndSnapshotsStay) {
  set_policy("", {.keep_last = 100});
  limit_space(64 * kMiB + 12 * kMiB);
  for (uint64_t seed = 1; seed <= 12; ++seed) {
    save("file", random_bytes(2 * kMiB, seed));
    pass();
    if (seed == 1) must(history::create_snapshot(about(""), "first"));
  }
  EXPECT_EQ(versions("").back(), "12");
  // The first frees nothing, since the snapshot has its file.
  ASSERT_GE(versions("").size(), 3U);
  EXPECT_LT(versions("").size(), 12U);
  EXPECT_EQ(versions("")[1], std::to_string(14 - versions("").size()));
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
