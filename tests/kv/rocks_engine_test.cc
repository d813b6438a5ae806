// The database and its backup, each of which makes up for damage to the other.

#include "fixture.h"
#include "support/files.h"

namespace ckptfs::test {
namespace {

namespace stdfs = std::filesystem;
using kv::Opening;

class RocksBackupTest : public RocksTest {
 protected:
  void write(int count, size_t size = 2000) {
    for (int i = 0; i < count; ++i)
      must(put(*rocks_, fmt::format("{:04}", writes_++), std::string(size, 'x')));
  }

  void reopen() {
    rocks_.reset();
    rocks_ = must(open("store", Opening::existing));
  }

  // What a kill would leave.
  void copy() { copy_while_still(directory_ / "store", directory_ / "copy"); }

  std::vector<std::string> files(const std::string& folder, std::string_view part) {
    std::vector<std::string> found;
    for (const auto& entry : stdfs::directory_iterator(directory_ / folder)) {
      if (entry.path().filename().native().find(part) != std::string::npos)
        found.push_back(entry.path());
    }
    std::ranges::sort(found);
    return found;
  }

  Result<size_t> writes_in_copy(Opening opening = Opening::existing) {
    return TRY(TRY(open("copy", opening))->scan(kv::all_keys(), SIZE_MAX)).size();
  }

  static void halve(const std::string& path) {
    stdfs::resize_file(path, stdfs::file_size(path) / 2);
  }

  size_t writes_ = 0;
};

TEST_F(RocksBackupTest, ACommitTakesOneSync) {
  write(1);
  int syncs = 0;
  disk_.set_hook([&](FaultyDisk::Call call, const std::string&) {
    syncs += call == FaultyDisk::Call::sync ? 1 : 0;
    return Status();
  });
  write(10);
  disk_.set_hook(nullptr);
  EXPECT_EQ(syncs, 10);
}

TEST_F(RocksBackupTest, WhatRocksDbsOwnLogLosesComesBack) {
  write(50);
  for (const auto harm : std::initializer_list<void (*)(const std::string&)>{
           halve, [](const std::string& log) { flip_byte(log, 5000); }}) {
    copy();
    harm(files("copy/db", ".log").back());
    EXPECT_EQ(must(writes_in_copy()), writes_);
  }
}

TEST_F(RocksBackupTest, AnOlderCopyOfTheDatabaseIsBroughtForward) {
  write(5);
  copy();
  write(5);
  stdfs::remove_all(directory_ / "copy/backup");
  stdfs::copy(directory_ / "store/backup", directory_ / "copy/backup");
  EXPECT_EQ(must(writes_in_copy()), 10U);
}

TEST_F(RocksBackupTest, ADatabaseOfAnotherHistoryIsRefused) {
  write(5);
  copy();
  must(put(*must(open("copy", Opening::existing)), "fork", ""));
  write(2);
  stdfs::remove_all(directory_ / "copy/backup");
  stdfs::copy(directory_ / "store/backup", directory_ / "copy/backup");
  EXPECT_TRUE(fails_with(writes_in_copy(), Errc::corrupt));
}

// RocksDB opens without the table that the manifest's last record named, and applies its newer log.
TEST_F(RocksBackupTest, CommitsThatAreLostFromBetweenOthersComeBack) {
  write(5);
  reopen();
  write(1);
  const std::string manifest = files("store/db", "MANIFEST").back();
  const uint64_t before = stdfs::file_size(manifest);
  const size_t tables = files("store/db", ".sst").size();
  write(3, kMiB / 2);
  ASSERT_TRUE(eventually([&] {
    return files("store/db", ".sst").size() > tables && files("store/db", ".log").size() == 1;
  }));
  write(1);
  copy();
  stdfs::resize_file(files("copy/db", "MANIFEST").back(), before);
  EXPECT_EQ(must(writes_in_copy()), writes_);
}

TEST_F(RocksBackupTest, ALostDatabaseIsRestoredOnlyIfThatIsAsked) {
  write(20);
  must(rocks_->renew_backup());
  write(20);
  copy();
  stdfs::remove_all(directory_ / "copy/db");
  EXPECT_TRUE(fails_with(writes_in_copy(), Errc::corrupt, "does not exist"));
  EXPECT_EQ(must(writes_in_copy(Opening::or_restore)), writes_);
}

TEST_F(RocksBackupTest, ADamagedBackupIsMadeAnew) {
  write(20);
  must(rocks_->renew_backup());
  write(20);
  for (const char* kind : {".base", ".commits"}) {
    copy();
    flip_byte(files("copy/backup", kind).back(), 5000);
    must(must(open("copy", Opening::existing))->verify());
    stdfs::remove_all(directory_ / "copy/db");
    EXPECT_EQ(must(writes_in_copy(Opening::or_restore)), writes_) << kind;
  }
}

TEST_F(RocksBackupTest, AFileWithBadSectorsCostsNothing) {
  write(20);
  reopen();
  write(20);
  for (const auto& [folder, kind] : {std::pair("copy/db", ".sst"),
                                     {"copy/db", ".log"},
                                     {"copy/db", "MANIFEST"},
                                     {"copy/backup", ".commits"}}) {
    copy();
    const std::string bad = files(folder, kind).back();
    // The file's name may come back in a new database.
    disk_.set_hook([&](FaultyDisk::Call call, const std::string& path) -> Status {
      if (call != FaultyDisk::Call::read || path != bad || !files("copy", ".damaged").empty())
        return {};
      return fail(Errc::io, "Input/output error");
    });
    EXPECT_EQ(must(writes_in_copy(Opening::or_restore)), writes_) << kind;
    disk_.set_hook(nullptr);
  }
}

TEST_F(RocksBackupTest, ALogThatWasCutIsMadeAnewUnasked) {
  write(20);
  copy();
  halve(files("copy/backup", ".commits").back());
  EXPECT_EQ(must(writes_in_copy()), writes_);
  stdfs::remove_all(directory_ / "copy/db");
  EXPECT_EQ(must(writes_in_copy(Opening::or_restore)), writes_);
}

TEST_F(RocksBackupTest, WhenBothHaveLostACommitNothingGoesBackUnasked) {
  write(50);
  copy();
  flip_byte(files("copy/db", ".log").back(), 30'000);
  flip_byte(files("copy/backup", ".commits").back(), 60'000);
  EXPECT_TRUE(fails_with(writes_in_copy(Opening::or_restore), Errc::corrupt, "lacks commits"));

  const kv::Rebuilt rebuilt = must(kv::rebuild_database(folders_of("copy")));
  EXPECT_EQ(rebuilt.loss, kv::Rebuilt::Loss::some);
  must(kv::replace_database(folders_of("copy"), rebuilt));
  EXPECT_EQ(must(writes_in_copy()), 29U);
}

TEST_F(RocksBackupTest, ThatBothHaveLostTheirEndsIsNoticed) {
  write(50);
  copy();
  halve(files("copy/backup", ".commits").back());
  stdfs::remove_all(directory_ / "copy/db");
  EXPECT_TRUE(fails_with(writes_in_copy(Opening::or_restore), Errc::corrupt));
  const kv::Rebuilt rebuilt = must(kv::rebuild_database(folders_of("copy")));
  EXPECT_EQ(rebuilt.loss, kv::Rebuilt::Loss::some);
  must(kv::replace_database(folders_of("copy"), rebuilt));
  EXPECT_EQ(must(writes_in_copy()), 25U);
}

TEST_F(RocksBackupTest, TheLogStaysNoLargerThanItsBound) {
  for (int i = 0; i < 40; ++i) must(put(*rocks_, "key", std::string(kMiB / 2, 'x')));
  EXPECT_TRUE(eventually([&] { return bytes_in(directory_ / "store/backup") < 5 * kMiB; }));
}

TEST_F(RocksBackupTest, ABaseThatDoesNotFitIsOverdueAndCostsNothing) {
  write(20);
  disk_.limit_space(10 * kKiB, directory_ / "store/backup");
  EXPECT_TRUE(fails_with(rocks_->renew_backup(), Errc::no_space));
  EXPECT_NE(rocks_->state().overdue.find("overdue"), std::string::npos);
  write(20);
  copy();
  stdfs::remove_all(directory_ / "copy/db");
  EXPECT_EQ(must(writes_in_copy(Opening::or_restore)), writes_);

  disk_.limit_space(kGiB, directory_ / "store/backup");
  must(rocks_->renew_backup());
  EXPECT_EQ(rocks_->state().overdue, "");
}

// A table ends with its format's version and a magic number.
TEST_F(RocksBackupTest, TablesHaveThePinnedFormat) {
  write(1);
  reopen();
  ASSERT_EQ(files("store/db", ".sst").size(), 1U);
  EXPECT_EQ(read_file(files("store/db", ".sst").front()).end()[-12], 5);
}

}  // namespace
}  // namespace ckptfs::test
