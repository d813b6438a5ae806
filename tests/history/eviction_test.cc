#include <set>

#include "fixture.h"

namespace ckptfs::test {
namespace {

constexpr uint64_t kSize = 2 * kMiB;

// Has one of each thing that can give way.
class EvictionTest : public HistoryTest {
 protected:
  void SetUp() override {
    if (volume_->folder().is_shared()) GTEST_SKIP() << "a shared store's bucket is never full";
    for (const char* name : {"older", "old"}) remove_one(name);
    pass(7200);
    mkdir("counted");
    set_policy("counted", {.keep_last = 9});
    for (const char* path : {"counted/file", "file"}) {
      for (int i = 0; i < 2; ++i) {
        save(path, random_bytes(kSize, ++seed_));
        pass();
      }
    }
    remove_one("young");
    must(files().sync());
  }

  void remove_one(const std::string& name) {
    save(name, random_bytes(kSize, ++seed_));
    pass();
    must(files().unlink({}, place_of(name)));
    pass();
  }

  std::set<std::string> kept() {
    std::set<std::string> paths;
    must(history::list_removed(about(""), [&](const auto& one) { paths.insert(one.path); }));
    return paths;
  }

  // Leaves the disk this much short of its floor of a tenth.
  void fall_short_by(uint64_t bytes) {
    collect();
    limit_space((pack_bytes() - std::min(pack_bytes(), 10 * bytes)) / 9);
    pass();
  }

  using Paths = std::set<std::string>;
  uint64_t seed_ = 0;
};

TEST_F(EvictionTest, TheFloorTakesSupersededSavesThenTheOldestTrashAndNoMore) {
  ASSERT_EQ(kept(), (Paths{"counted/file", "file", "old", "older", "young"}));
  for (const Paths& left :
       {Paths{"counted/file", "old", "older", "young"}, Paths{"counted/file", "old", "young"},
        Paths{"counted/file", "young"}, Paths{"counted/file", "young"}}) {
    const uint64_t before = pack_bytes(), count = kept().size();
    fall_short_by(kSize / 4);
    EXPECT_EQ(kept(), left);
    EXPECT_EQ((before - pack_bytes() + kMiB) / kSize, count - left.size());
  }
  EXPECT_EQ(history().evictions(), 3U);
}

TEST_F(EvictionTest, TheRestGoesOnlyIfThatLetsAWriteSucceed) {
  for (int round = 0; round < 4; ++round) fall_short_by(kSize / 4);
  ASSERT_EQ(kept(), (Paths{"counted/file", "young"}));
  limit_space(64 * kMiB);
  EXPECT_TRUE(fails_with(store().ensure_space(2 * kSize + kMiB), Errc::no_space));
  EXPECT_EQ(kept(), (Paths{"counted/file", "young"}));
  must(store().ensure_space(kMiB));
  EXPECT_EQ(kept(), Paths{"young"});
  must(store().ensure_space(kSize + kMiB));
  EXPECT_EQ(kept(), Paths{});
}

TEST_F(EvictionTest, ARequestThatCannotBeMetEvictsNothing) {
  limit_space(kGiB);
  const uint64_t available = must(store().capacity()).available_bytes;
  EXPECT_TRUE(fails_with(store().ensure_space(available + 6 * kSize), Errc::no_space));
  EXPECT_EQ(kept().size(), 5U);
}

TEST_F(EvictionTest, FreeSpaceIncludesWhatWouldGiveWayButNoSnapshotOrClone) {
  limit_space(kGiB);
  const auto yielding = [&] {
    const uint64_t bytes =
        must(files().capacity()).available_bytes - must(store().capacity()).available_bytes;
    return (bytes + kMiB) / kSize;
  };
  EXPECT_EQ(yielding(), 5U);
  must(history::create_snapshot(about("counted"), "kept"));
  must(history::clone(about("file"), {fs::kRoot, "copy"}, [](const auto&) {}));
  for (const char* path : {"counted/file", "file"}) must(files().unlink({}, place_of(path)));
  pass();
  EXPECT_EQ(yielding(), 5U);
}

}  // namespace
}  // namespace ckptfs::test
