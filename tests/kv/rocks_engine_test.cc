#include "kv/fixture.h"
#include "support/files.h"

namespace ckptfs::test {
namespace {

class RocksLogTest : public RocksTest {
 protected:
  // Copies the open database, whose writes are all still in its log, and returns the copy's log.
  std::string copy_with_log() {
    for (int i = 0; i < 50; ++i)
      must(put(*rocks_, fmt::format("{:03}", i), std::string(2000, 'x')));
    std::filesystem::copy(directory_ / "db", directory_ / "copy");
    for (const auto& entry : std::filesystem::directory_iterator(directory_ / "copy")) {
      if (entry.path().extension() == ".log") return entry.path();
    }
    throw std::runtime_error("there is no log");
  }
};

TEST_F(RocksLogTest, DamageInTheMiddleIsRefusedNotRolledBack) {
  const std::string log = copy_with_log();
  flip_byte(log, std::filesystem::file_size(log) / 2);
  EXPECT_TRUE(fails_with(open("copy", kv::IfMissing::fail), Errc::corrupt));
}

TEST_F(RocksLogTest, ATornTailLosesOnlyTheLastWrite) {
  const std::string log = copy_with_log();
  std::filesystem::resize_file(log, std::filesystem::file_size(log) - 100);
  EXPECT_EQ(must(must(open("copy", kv::IfMissing::fail))->scan({"0", "9"}, 100)).size(), 49U);
}

TEST_F(RocksLogTest, AMissingDatabaseIsNotMadeAfresh) {
  EXPECT_TRUE(fails_with(open("none", kv::IfMissing::fail), Errc::corrupt, "does not exist"));
}

}  // namespace
}  // namespace ckptfs::test
