#include <algorithm>

#include "fixture.h"

namespace ckptfs::test {
namespace {

class TrashTest : public HistoryTest {
 protected:
  history::Request below_root(const std::string& path) {
    history::Request request = about("");
    request.below = path;
    return request;
  }

  void remove(const std::string& path) {
    const bool directory = S_ISDIR(stat(path).mode);
    must(directory ? files().remove_directory(place_of(path)) : files().unlink({}, place_of(path)));
  }

  // Each as "path:files", sorted.
  Names trash() {
    Names all;
    must(history::list_removed(about(""), [&](const history::VersionInfo& one) {
      all.push_back(fmt::format("{}:{}", one.path, one.files));
    }));
    std::ranges::sort(all);
    return all;
  }

  void undelete(const std::string& path) {
    must(history::undelete(below_root(path), {}, [](const auto&) {}));
  }

  void make_and_remove_a_run() {
    for (const char* path : {"run", "run/inner"}) mkdir(path);
    save("run/args", "lr");
    save("run/inner/weights", random_bytes(2 * kMiB, 1));
    pass();
    for (const char* path : {"run/args", "run/inner/weights", "run/inner", "run"}) remove(path);
  }
};

TEST_F(TrashTest, ARemovedRunStaysWholeForAWeekAndThenLeavesNothing) {
  make_and_remove_a_run();
  for (int i = 0; i < 120; ++i) {
    save("neighbour", std::to_string(i));
    pass(5000);
  }
  EXPECT_EQ(trash(), Names{"run:2"});
  EXPECT_EQ(load(".ckptfs/versions/1/run/args"), "lr");
  pass(5000);
  EXPECT_EQ(trash(), Names{});
  EXPECT_FALSE(exists(".ckptfs/versions/1"));
  pass();
  collect();
  EXPECT_EQ(pack_bytes(), 0U);
}

TEST_F(TrashTest, ARemovalFromJustBeforeACrashComesBackWhole) {
  make_and_remove_a_run();
  must(files().sync());
  crash();
  undelete("run");
  EXPECT_EQ(load("run/args"), "lr");
  EXPECT_TRUE(load("run/inner/weights") == random_bytes(2 * kMiB, 1));
  EXPECT_EQ(trash(), Names{});
}

TEST_F(TrashTest, ADirectoryOfManyBatchesIsAssembled) {
  mkdir("d");
  for (int i = 0; i < 1300; ++i) save(fmt::format("d/{}", i), "x");
  pass();
  for (int i = 0; i < 1300; ++i) {
    remove(fmt::format("d/{}", i));
    if (i == 700) trash();  // Sorts those so far.
  }
  remove("d");
  EXPECT_EQ(trash(), Names{"d:1300"});
}

TEST_F(TrashTest, WhatWentEarlierOutlivesItsDirectoryButIsNoPartOfIt) {
  for (const char* path : {"a", "a/b"}) mkdir(path);
  for (const char* path : {"a/b/early", "a/b/late"}) save(path, path);
  pass();
  remove("a/b/early");
  pass();
  for (const char* path : {"a/b/late", "a/b", "a"}) remove(path);
  EXPECT_EQ(trash(), (Names{"a/b/early:1", "a:1"}));
  undelete("a");
  EXPECT_FALSE(exists("a/b/early"));
  undelete("a/b/early");
  EXPECT_EQ(load("a/b/early"), "a/b/early");
}

TEST_F(TrashTest, ANameThatGoesTwiceInOneSweepKeepsBoth) {
  mkdir("d");
  pass();
  for (const char* bytes : {"first", "second"}) {
    save("d/file", bytes);
    remove("d/file");
  }
  remove("d");
  EXPECT_EQ(trash(), (Names{"d/file:1", "d:1"}));
  undelete("d");
  EXPECT_EQ(load("d/file"), "second");
}

TEST_F(TrashTest, ScratchFilesLeaveNothingBehind) {
  save("lock", "pid");
  remove("lock");
  EXPECT_EQ(trash(), Names{});
  pass(20);
  for (const kv::Table table : history::kRemovalTables)
    EXPECT_TRUE(must(volume_->records().scan(all_of(table), 1)).empty());
}

TEST_F(TrashTest, ARemovedDirectorysOwnAgeStillHolds) {
  for (const char* path : {"brief", "lasting", "none"}) {
    mkdir(path);
    save(fmt::format("{}/file", path), path);
  }
  set_policy("brief", {.max_age = 3600});
  set_policy("lasting", {.max_age = 30 * 86400});
  set_policy("none", {.max_age = 0});
  pass();
  for (const char* path : {"brief/file", "brief", "lasting/file", "lasting", "none/file", "none"})
    remove(path);
  pass();
  EXPECT_EQ(trash(), (Names{"brief:1", "lasting:1"}));
  pass(20 * 86400);
  EXPECT_EQ(trash(), Names{"lasting:1"});
}

TEST_F(TrashTest, ALongerAgeBelowOutlastsTheDirectoryAbove) {
  for (const char* path : {"a", "a/lasting"}) mkdir(path);
  save("a/lasting/file", "bytes");
  set_policy("a/lasting", {.max_age = 30 * 86400});
  pass();
  for (const char* path : {"a/lasting/file", "a/lasting", "a"}) remove(path);
  pass(20 * 86400);
  EXPECT_EQ(trash(), Names{"a/lasting:1"});
}

TEST_F(TrashTest, AJumpOfTheClockExpiresNothing) {
  make_and_remove_a_run();
  pass();
  const Names before = versions("");
  jumped_seconds_ = 400 * 86400;
  pass(600);
  must(history().free_garbage(progress_));
  must(history::prune(about(""), false, [](const auto&) {}));
  EXPECT_EQ(trash(), Names{"run:2"});
  EXPECT_EQ(versions(""), before);
}

TEST_F(TrashTest, WhatIsRemovedWhileTheClockIsBehindGetsItsWeek) {
  jumped_seconds_ = -400 * 86400;
  make_and_remove_a_run();
  pass();
  jumped_seconds_ = 0;
  pass(6 * 86400);
  EXPECT_EQ(trash(), Names{"run:2"});
  pass(2 * 86400);
  EXPECT_EQ(trash(), Names{});
}

TEST_F(TrashTest, AMountThatStartsWithAWrongClockHasTimeToCorrectIt) {
  make_and_remove_a_run();
  pass();
  jumped_seconds_ = 400 * 86400;
  reopen();
  skipped_seconds_ += 300;
  must(history().tick());
  EXPECT_EQ(trash(), Names{"run:2"});
  pass(400);
  EXPECT_EQ(trash(), Names{});
}

}  // namespace
}  // namespace ckptfs::test
