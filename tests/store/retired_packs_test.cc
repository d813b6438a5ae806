// Packs that stay though nothing uses them.

#include "store/gc/retired_packs.h"

#include "ckptfs/store/packs.h"
#include "support/data.h"
#include "support/files.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

using store::Retired;

class RetiredPacksTest : public VolumeTest {
 protected:
  explicit RetiredPacksTest(bool shared = false) : VolumeTest(shared) {}

  // Returns the path and the bytes of a pack that has just been freed.
  std::pair<std::string, std::string> free_a_pack() {
    save("file", random_bytes(3 * kMiB, 1));
    reopen();
    const std::string path = pack_paths().at(0);
    const std::string bytes = read_file(path);
    must(tree().unlink({}, place_of("file")));
    reopen();
    collect();
    return {path, bytes};
  }

  store::RetiredTotals retired(Retired reason) {
    return must(store().inspector()->retired_totals(reason));
  }

  void make_due(const std::string& path, Retired reason) {
    must(volume_->records().transact([&](kv::Transaction& transaction) {
      const PackId id = *store::pack_named(path.substr(path.rfind('/') + 1));
      store::retire_pack(transaction, id, reason, 1, std::chrono::seconds(-1));
      return Status();
    }));
  }
};

TEST_F(RetiredPacksTest, AWholePackWithoutARecordStaysForAWeek) {
  const auto [path, bytes] = free_a_pack();
  write_file(path, bytes);
  collect();
  reopen();
  collect();
  EXPECT_TRUE(read_file(path) == bytes);
  EXPECT_EQ(retired(Retired::set_aside).bytes, bytes.size());
  EXPECT_NEAR(seconds_between(wall_time(), retired(Retired::set_aside).last_due), 7 * 86400, 600);

  make_due(path, Retired::set_aside);
  collect();
  EXPECT_EQ(pack_paths(), std::vector<std::string>());
  EXPECT_EQ(retired(Retired::set_aside).packs, 0U);
}

TEST_F(RetiredPacksTest, OneThatWasCutOffIsRemoved) {
  const auto [path, bytes] = free_a_pack();
  write_file(path, bytes.substr(0, 2 * kMiB));
  collect();
  EXPECT_EQ(pack_paths(), std::vector<std::string>());
}

TEST_F(RetiredPacksTest, OneThatIsSetAsideGivesWayToAWrite) {
  const auto [path, bytes] = free_a_pack();
  write_file(path, bytes);
  collect();
  limit_space(64 * kMiB);
  save("new", random_bytes(kMiB, 2));
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST_F(RetiredPacksTest, ANewFileDoesNotComeToRelyOnAMissingPack) {
  const std::string bytes = random_bytes(kMiB, 1);
  save("old", bytes);
  reopen();
  const std::string path = pack_paths().at(0);
  save("other", random_bytes(kMiB, 2));
  reopen();
  std::filesystem::remove(path);
  collect();
  save("new", bytes);
  reopen();
  EXPECT_TRUE(load("new") == bytes);
}

class KeptFreedTest : public RetiredPacksTest {
 protected:
  KeptFreedTest() : RetiredPacksTest(/*shared=*/true) { config_.keep_freed.reset(); }
};

TEST_F(KeptFreedTest, ASharedStoreKeepsAFreedPackForADay) {
  const auto [path, bytes] = free_a_pack();
  collect();
  EXPECT_TRUE(read_file(path) == bytes);
  EXPECT_EQ(retired(Retired::set_aside).packs, 0U);
  EXPECT_NEAR(seconds_between(wall_time(), retired(Retired::freed).last_due), 86400, 600);
  make_due(path, Retired::freed);
  collect();
  EXPECT_EQ(pack_paths(), std::vector<std::string>());
}

TEST_F(KeptFreedTest, AFreedPackGivesWayToAWrite) {
  const auto [path, bytes] = free_a_pack();
  limit_space(64 * kMiB);
  std::this_thread::sleep_for(std::chrono::milliseconds(10));  // The capacity is cached that long.
  save("new", random_bytes(kMiB, 2));
  EXPECT_FALSE(std::filesystem::exists(path));
}

}  // namespace
}  // namespace ckptfs::test
