#include "kv/fixture.h"
#include "support/files.h"

namespace ckptfs::test {
namespace {

constexpr size_t kPage = 4096;
constexpr size_t kToTheEnd = SIZE_MAX;

class RocksLogTest : public RocksTest {
 protected:
  // Copies the open database, whose writes are all still in its log, and returns the copy's log.
  std::string copy_with_log() {
    write(50, 2000);
    return copy();
  }

  // Returns where in the log the last of them begins.
  size_t write(int count, size_t size) {
    size_t begin = 0;
    for (int i = 0; i < count; ++i) {
      begin = std::filesystem::file_size(log_of("db"));
      must(put(*rocks_, fmt::format("{:03}", writes_++), std::string(size, 'x')));
    }
    return begin;
  }

  // Opens a copy whose log has zeros in the range, and counts the writes that are left.
  Result<size_t> writes_left_with_zeros(size_t begin, size_t end) {
    const std::string log = copy();
    std::string bytes = read_file(log);
    const size_t size = std::min(end, bytes.size()) - begin;
    write_file(log, bytes.replace(begin, size, size, '\0'));
    const auto engine = TRY(open("copy", kv::IfMissing::fail));
    return TRY(engine->scan({"0", "9"}, 100)).size();
  }

  std::string copy() {
    std::filesystem::remove_all(directory_ / "copy");
    std::filesystem::copy(directory_ / "db", directory_ / "copy");
    return log_of("copy");
  }

  std::string log_of(const std::string& name) {
    for (const auto& entry : std::filesystem::directory_iterator(directory_ / name)) {
      if (entry.path().extension() == ".log") return entry.path();
    }
    throw std::runtime_error("there is no log");
  }

  size_t writes_ = 0;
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

TEST_F(RocksLogTest, ALastWriteThatKeptItsSizeButNotItsPagesIsDropped) {
  write(20, 2000);
  // Within one of the log's blocks, and across several.
  for (const size_t size : {10'000U, 70'000U}) {
    const size_t begin = write(1, size);
    for (size_t page = round_down(begin, kPage); page < begin + size; page += kPage) {
      const size_t from = std::max(page, begin);
      EXPECT_EQ(must(writes_left_with_zeros(from, kToTheEnd)), writes_ - 1) << page;
      EXPECT_EQ(must(writes_left_with_zeros(from, page + kPage)), writes_ - 1) << page;
    }
  }
}

TEST_F(RocksLogTest, ZerosInAWriteThatHasAnotherAfterItAreRefused) {
  write(1, 100);
  const size_t begin = write(1, 70'000);
  write(1, 2000);
  for (size_t page = kPage; page < begin + 70'000; page += kPage) {
    EXPECT_TRUE(fails_with(writes_left_with_zeros(page, page + 512), Errc::corrupt)) << page;
  }
}

TEST_F(RocksLogTest, ZerosOverTheLastSeveralWritesAreRefused) {
  write(10, 2000);
  EXPECT_TRUE(fails_with(writes_left_with_zeros(3 * kPage, kToTheEnd), Errc::corrupt));
  EXPECT_EQ(std::filesystem::file_size(log_of("copy")), std::filesystem::file_size(log_of("db")));
}

TEST_F(RocksLogTest, AFlippedByteInTheLastWriteIsRefused) {
  const std::string log = copy_with_log();
  flip_byte(log, std::filesystem::file_size(log) - 100);
  EXPECT_TRUE(fails_with(open("copy", kv::IfMissing::fail), Errc::corrupt));
}

TEST_F(RocksLogTest, ASoundWriteOfZerosSurvivesDamageElsewhere) {
  must(put(*rocks_, "zeros", std::string(3 * kPage, '\0')));
  const std::string log = copy();
  write_file(directory_ / "copy/CURRENT", "nonsense");
  EXPECT_TRUE(fails_with(open("copy", kv::IfMissing::fail), Errc::corrupt));
  EXPECT_EQ(read_file(log), read_file(log_of("db")));
}

TEST_F(RocksLogTest, AMissingDatabaseIsNotMadeAfresh) {
  EXPECT_TRUE(fails_with(open("none", kv::IfMissing::fail), Errc::corrupt, "does not exist"));
}

// A table ends with its format's version and a magic number.
TEST_F(RocksLogTest, TablesHaveThePinnedFormat) {
  write(1, 10);
  copy();
  must(open("copy", kv::IfMissing::fail)).reset();
  std::vector<int> versions;
  for (const auto& entry : std::filesystem::directory_iterator(directory_ / "copy")) {
    if (entry.path().extension() == ".sst") versions.push_back(read_file(entry.path()).end()[-12]);
  }
  EXPECT_EQ(versions, std::vector{5});
}

}  // namespace
}  // namespace ckptfs::test
