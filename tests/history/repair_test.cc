#include "ckptfs/volume/repair.h"

#include "ckptfs/kv/tables.h"
#include "history/fixture.h"

namespace ckptfs::test {
namespace {

using kv::Table;

class RepairTest : public HistoryTest {
 protected:
  RepairTest() {
    mkdir("run");
    save("run/model", model(1));
    pass();
    save("run/model", model(2));
    pass();
  }

  void spoil(Table table, const std::optional<std::string>& value) {
    must(volume_->records().transact([&](kv::Transaction& transaction) -> Status {
      for (const kv::Row& entry : TRY(transaction.scan(all_of(table), 1000))) {
        value ? transaction.put(entry.key, *value) : transaction.remove(entry.key);
      }
      return {};
    }));
  }

  // The fixture recounts everything at the end.
  void expect_mended() {
    volume_.reset();
    {
      const auto folder = must(volume::Folder::open(disk_, path_, volume::Folder::Want::existing));
      const auto mended = [&](bool dry_run) {
        return must(volume::repair(disk_, folder, {.dry_run = dry_run})).mended_records;
      };
      const uint64_t planned = mended(true);
      EXPECT_GT(planned, 0U);
      EXPECT_EQ(mended(false), planned);
      EXPECT_EQ(mended(false), 0U);
    }
    reopen();
    must(volume_->free_garbage(progress_));
    collect();
    EXPECT_TRUE(load("run/model") == model(2));
    EXPECT_TRUE(load("run/.ckptfs/versions/1/model") == model(1));
  }
};

TEST_F(RepairTest, CountsThatAreTooHigh) {
  spoil(Table::content_references, "\x09");
  spoil(Table::tree_references, "\x09");
  expect_mended();
}

TEST_F(RepairTest, CountsThatAreMissing) {
  spoil(Table::content_references, std::nullopt);
  spoil(Table::tree_references, std::nullopt);
  expect_mended();
}

TEST_F(RepairTest, ADirectoryThatPassesForEmpty) {
  must(volume_->records().transact([&](kv::Transaction& transaction) -> Status {
    fs::Inode root = TRY(fs::load_inode(transaction, fs::kRoot));
    root.entries = root.subdirectories = 0;
    fs::save_inode(transaction, root);
    return {};
  }));
  expect_mended();
  EXPECT_EQ(must(files().list(fs::kRoot, fs::kLastDotCookie, 10)).size(), 1U);
}

}  // namespace
}  // namespace ckptfs::test
