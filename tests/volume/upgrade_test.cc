// A shared store of format version 1, among mounts of that version and of this one.
#include <future>

#include "support/files.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

using std::chrono::milliseconds;

class SharedUpgradeTest : public VolumeTest {
 protected:
  SharedUpgradeTest() : VolumeTest(/*shared=*/true) {
    save("file", "old bytes");
    must(volume_->records().transact([](kv::Transaction& transaction) -> Status {
      std::string identity = TRY(transaction.get("!")).value_or("");
      identity.at(0) = 1;
      transaction.put("!", identity);
      transaction.remove(kv::counter_key("damaged"));
      return {};
    }));
    path_ = directory_ / "joined";
    reopen();
  }

  Result<std::unique_ptr<volume::Volume>> open_to_write(const std::string& path) {
    volume::Config config = config_;
    config.upgrade = true;
    config.path = path;
    return volume::Volume::open(config);
  }

  // It does not record the version that it reads.
  std::unique_ptr<cluster::SharedEngine> join_as_version_1(milliseconds lease) {
    const cluster::Membership membership{
        .host = "node-7", .process = 12, .purpose = "mounted on /mnt", .lease = lease};
    return must(cluster::SharedEngine::join(*database_, membership));
  }

  std::optional<std::string> record(const std::string& key) {
    return must(must(database_->connect())->get({key})).at(key);
  }
  int database_version() { return record("!").value_or("").at(0); }
  uint64_t folder_version() { return must(volume::Folder::features_of(disk_, path_)).version; }

  const std::unique_ptr<kv::Database> database_ = config_.sharing.open_database();
};

TEST_F(SharedUpgradeTest, JoiningAndReadingLeaveTheVersion) {
  reopen();
  EXPECT_EQ(load("file"), "old bytes");
  EXPECT_EQ(volume_->format_version(), 1U);
  EXPECT_EQ(database_version(), 1);
  EXPECT_EQ(folder_version(), 1U);
  EXPECT_FALSE(record(kv::counter_key("damaged")));
}

TEST_F(SharedUpgradeTest, AnOlderMountHoldsItOffUntilItLeaves) {
  volume_.reset();
  auto older = join_as_version_1(std::chrono::minutes(1));
  EXPECT_TRUE(fails_with(open_to_write(path_), Errc::busy, "process 12 on node-7"));
  EXPECT_EQ(database_version(), 1);
  EXPECT_EQ(folder_version(), 1U);
  older.reset();
  volume_ = must(open_to_write(path_));
  EXPECT_EQ(database_version(), 2);
  EXPECT_EQ(folder_version(), 2U);
  EXPECT_EQ(load("file"), "old bytes");
}

TEST_F(SharedUpgradeTest, AnOlderMountThatHasDiedIsEvictedFirst) {
  auto older = join_as_version_1(milliseconds(300));
  const uint64_t id = older->own_id();
  const std::string lease_key = key_in(kv::Table::lease).fixed64(id).take();
  const std::string member_key = key_in(kv::Table::member).fixed64(id).take();
  const std::string lease = record(lease_key).value_or("");
  older.reset();
  // Puts back what a mount leaves when it is killed.
  must(volume_->records().transact([&](kv::Transaction& transaction) -> Status {
    transaction.put(lease_key, lease);
    transaction.put(member_key, "");
    return {};
  }));
  volume_.reset();
  std::this_thread::sleep_for(milliseconds(400));
  volume_ = must(open_to_write(path_));
  EXPECT_EQ(database_version(), 2);
  EXPECT_FALSE(record(member_key));
}

TEST_F(SharedUpgradeTest, MountsThatStartTogetherAllSucceedBesideAReader) {
  const std::array paths = {directory_ / "a", directory_ / "b", directory_ / "c"};
  for (const std::string& path : paths) open_volume(path);
  std::vector<std::future<Result<std::unique_ptr<volume::Volume>>>> mounts;
  mounts.reserve(paths.size());
  for (const std::string& path : paths)
    mounts.push_back(std::async(std::launch::async, [&] { return open_to_write(path); }));
  for (const auto& mount : mounts) mount.wait();
  for (auto& mount : mounts) EXPECT_EQ(must(mount.get())->folder().version(), 2U);
  EXPECT_EQ(database_version(), 2);
  EXPECT_EQ(load("file"), "old bytes");
}

}  // namespace
}  // namespace ckptfs::test
