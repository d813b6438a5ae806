#include "history/fixture.h"

namespace ckptfs::test {
namespace {

class AccessTest : public HistoryTest {
 protected:
  mode_t mode_in_history(const fs::AttributeChange& then, const fs::AttributeChange& now) {
    const std::string name = std::to_string(++files_made_);
    save(name, "secret");
    must(files().change(id_of(name), then));
    must(history::create_snapshot(about(""), "s" + name));
    must(files().change(id_of(name), now));
    return stat(fmt::format(".ckptfs/snapshots/s{0}/{0}", name)).mode & ALLPERMS;
  }

  int files_made_ = 0;
};

TEST_F(AccessTest, HistoryGivesOnlyWhatBothThenAndNowGive) {
  EXPECT_EQ(mode_in_history({0644}, {0600}), 0600U);
  EXPECT_EQ(mode_in_history({0600}, {0644}), 0600U);
  EXPECT_EQ(mode_in_history({04755}, {04755}), 0755U);
  EXPECT_EQ(mode_in_history({0600, 1, 1}, {0600, 2, 1}), 0U);
  EXPECT_EQ(mode_in_history({0640, 1, 1}, {0640, 1, 2}), 0600U);
  EXPECT_EQ(mode_in_history({0644, 1, 1}, {0644, 2, 2}), 0444U);
}

TEST_F(AccessTest, ASnapshotBehindAPrivateDirectoryStaysPrivateWhenThatIsRemoved) {
  for (const char* path : {"private", "private/run"}) mkdir(path);
  must(files().change(id_of("private"), {0700}));
  must(history::create_snapshot(about("private/run"), "kept"));
  history::Request stranger = about("", {.uid = 54321, .gid = 54321});
  stranger.below = "private/run";
  EXPECT_FALSE(history::diff(stranger, "kept", "kept", [](const auto&) {}));
  for (const char* path : {"private/run", "private"})
    must(files().remove_directory(place_of(path)));
  EXPECT_FALSE(history::diff(stranger, "kept", "kept", [](const auto&) {}));
  EXPECT_EQ(must(history::list_snapshots(about(""))).size(), 1U);
}

TEST_F(AccessTest, AStrangerNeitherChangesHistoryNorCopiesWhatIsPrivate) {
  const fs::Caller stranger{.uid = 54321, .gid = 54321};
  for (const char* path : {"run", "open"}) mkdir(path);
  save("run/private", "secret");
  must(files().change(id_of("run/private"), {0600}));
  must(files().change(id_of("open"), {0777}));
  pass();
  const auto ignore = [](const auto&) {};
  const fs::Place target{id_of("open"), "copy"};
  EXPECT_TRUE(fails_with(history::create_snapshot(about("run", stranger), "s"), Errc::denied));
  EXPECT_TRUE(fails_with(history::prune(about("run", stranger), true, ignore), Errc::denied));
  EXPECT_TRUE(fails_with(history::restore(about("run", stranger), "1", {}, ignore), Errc::denied));
  EXPECT_TRUE(fails_with(history::restore(about("run", stranger), "1", {.to = target}, ignore),
                         Errc::denied));
  EXPECT_TRUE(
      fails_with(history::clone(about("run", stranger), target, ignore), Errc::denied, "private"));
  EXPECT_FALSE(exists("open/copy"));
}

}  // namespace
}  // namespace ckptfs::test
