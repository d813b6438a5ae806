#include <future>

#include "support/data.h"
#include "support/files.h"
#include "support/gate.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

using Call = FaultyDisk::Call;

class FailureTest : public VolumeTest {
 protected:
  Result<std::vector<SharedBytes>> try_read(const std::string& path) {
    return must(tree().open(kWriter, id_of(path), {})).handle->bytes().read(0, kMiB);
  }

  const std::string bytes_ = random_weights(kMiB / 2, 1);
};

TEST_F(FailureTest, DamageFailsTheReadAndWritingTheBytesAgainMendsIt) {
  save("file", bytes_);
  reopen();
  spoil(pack_paths().at(0), 1000);
  EXPECT_TRUE(fails_with(try_read("file"), Errc::corrupt, "is damaged"));
  save("again", bytes_);
  reopen();
  EXPECT_TRUE(load("file") == bytes_);
}

TEST_F(FailureTest, AMissingPackIsDamageNotAMissingFile) {
  save("file", bytes_);
  reopen();
  std::filesystem::remove(pack_paths().at(0));
  EXPECT_TRUE(fails_with(try_read("file"), Errc::corrupt, ".pack is missing"));
}

TEST_F(FailureTest, RepackingLeavesADamagedChunkWhereItIs) {
  save("damaged", random_bytes(100 * kKiB, 2));
  save("sound", random_bytes(100 * kKiB, 3));
  save("garbage", bytes_);
  reopen();
  const std::string pack = pack_paths().at(0);
  spoil(pack, read_file(pack).find(random_bytes(100 * kKiB, 2).substr(0, 16)));
  must(tree().unlink({}, place_of("garbage")));
  collect();
  EXPECT_TRUE(std::filesystem::exists(pack));
  EXPECT_TRUE(fails_with(try_read("damaged"), Errc::corrupt));
  EXPECT_TRUE(load("sound") == random_bytes(100 * kKiB, 3));
}

TEST_F(FailureTest, AfterAFailedSyncNothingIsCommittedOrCollected) {
  save("old", bytes_);
  must(tree().sync());
  disk_.set_hook([](Call call, const std::string& path) {
    return call == Call::sync && path.ends_with(".pack") ? fail(Errc::io, "the disk broke")
                                                         : Status();
  });
  const std::string newer = random_bytes(kMiB, 2);
  save("new", newer);
  const bool is_unlinked = tree().unlink({}, place_of("old")).has_value();
  EXPECT_TRUE(fails_with(tree().sync(), Errc::io, "the disk broke"));
  EXPECT_TRUE(fails_with(tree().create(kWriter, place_of("more"), 0644), Errc::io));
  Progress progress;
  EXPECT_TRUE(fails_with(store().collect(false, progress), Errc::io));
  EXPECT_TRUE(load("new") == newer);
  EXPECT_TRUE(fails_with(volume::Volume::close(std::move(volume_)), Errc::io, "the disk broke"));
  EXPECT_TRUE(
      fails_with(volume::Folder::wait_until_closed(path_, [] {}), Errc::io, "the disk broke"));

  disk_.set_hook(nullptr);
  reopen();
  // What was acknowledged is in the spool.
  EXPECT_TRUE(load("new") == newer);
  EXPECT_TRUE(is_unlinked ? !exists("old") : load("old") == bytes_);
}

// The kernel reports lost bytes to one sync only, and the next succeeds.
TEST_F(FailureTest, AFailedSyncOfAPackThatIsStillFillingFailsTheFsync) {
  const auto failed = std::make_shared<std::atomic<bool>>();
  disk_.set_hook([failed](Call call, const std::string& path) {
    const bool fails = call == Call::sync && path.ends_with(".pack") && !failed->exchange(true);
    failed->notify_all();
    return fails ? fail(Errc::io, "the disk broke") : Status();
  });
  const auto handle = start_writing("file");
  const std::string bytes = random_bytes(7 * kMiB / 2, 2);
  for (size_t at = 0; at < bytes.size(); at += kMiB / 2) {
    (void)handle->write(kWriter, at, bytes_of(bytes).subspan(at, kMiB / 2));
  }
  failed->wait(false);
  EXPECT_TRUE(fails_with(handle->sync(), Errc::io, "the disk broke"));
}

TEST_F(FailureTest, APackThatFindsTheDiskFullIsWrittenAgain) {
  std::atomic<int> failures = 3;
  disk_.set_hook([&](Call call, const std::string& path) {
    return call == Call::sync && path.ends_with(".pack") && failures-- > 0
               ? fail(Errc::no_space, "full")
               : Status();
  });
  save("file", bytes_);
  must(tree().sync());
  EXPECT_LT(failures, 0);
  reopen();
  EXPECT_TRUE(load("file") == bytes_);
}

TEST_F(FailureTest, AWriteThatLacksSpaceWaitsForACheckOfADeletedFile) {
  save("old", random_bytes(12 * kMiB, 1));
  reopen();
  limit_space(64 * kMiB + 6 * kMiB);
  const std::string bytes = random_bytes(12 * kMiB, 2);
  std::future<void> saving;
  Progress checking([&] {
    if (saving.valid()) return false;
    must(tree().unlink({}, place_of("old")));
    saving = std::async(std::launch::async, [&] { save("new", bytes); });
    saving.wait_for(std::chrono::seconds(1));  // Time to give up, if it would.
    return false;
  });
  must(store().inspector()->verify(must(store().content(stat("old").content)), true, checking));
  saving.get();
  EXPECT_TRUE(load("new") == bytes);
}

TEST_F(FailureTest, AFullDiskFailsTheWriteAndNothingAfterIt) {
  limit_space(64 * kMiB + 10 * kMiB);
  auto writer = start_writing("big");
  std::string accepted;
  Status status;
  for (uint64_t seed = 0; status && seed < 20; ++seed) {
    const std::string more = random_bytes(kMiB, seed);
    status = writer->write(kWriter, accepted.size(), bytes_of(more));
    if (status) accepted += more;
  }
  EXPECT_TRUE(fails_with(status, Errc::no_space));
  EXPECT_GE(accepted.size(), 7 * kMiB);
  close(std::move(writer));
  must(tree().sync());
  EXPECT_TRUE(load("big") == accepted);

  must(tree().unlink({}, place_of("big")));
  save("next", random_bytes(7 * kMiB, 99));  // Collects for itself.
}

TEST_F(FailureTest, AWriteThatFitsOnlyWithoutItsParityFails) {
  limit_space(64 * kMiB + kMiB + 4 * kKiB);
  const std::string bytes = random_bytes(kMiB, 1);
  auto writer = start_writing("file");
  EXPECT_TRUE(fails_with(writer->write(kWriter, 0, bytes_of(bytes)), Errc::no_space));

  limit_space(64 * kMiB + kMiB + 16 * kKiB);
  must(writer->write(kWriter, 0, bytes_of(bytes)));
  close(std::move(writer));
  EXPECT_TRUE(load("file") == bytes);
}

TEST_F(FailureTest, ADatabaseOlderThanThePacksIsRefused) {
  reopen();
  const auto swap_databases = [&] {
    for (const std::string name : {"metadata", "backups"}) {
      std::filesystem::rename(path_ + "/" + name, directory_ / "swapped");
      std::filesystem::rename(directory_ / name, path_ + "/" + name);
      std::filesystem::rename(directory_ / "swapped", directory_ / name);
    }
  };
  for (const std::string name : {"metadata", "backups"})
    copy_while_still(path_ + "/" + name, directory_ / name);
  save("file", bytes_);
  volume_.reset();
  swap_databases();
  EXPECT_TRUE(fails_with(try_to_open(path_), Errc::corrupt, "lacks commits"));
  std::filesystem::remove(path_ + "/last-commit");
  EXPECT_TRUE(fails_with(try_to_open(path_), Errc::corrupt, "older than the pack"));

  swap_databases();
  reopen();
  EXPECT_TRUE(load("file") == bytes_);
}

TEST_F(FailureTest, AnotherProgramCannotTakeTheSpaceOfBufferedBytes) {
  config_.store.buffer_size = 160 * kMiB;
  reopen();
  const auto taken = [this] { return bytes_in(path_) + pack_bytes(); };
  Gate disk_is_slow;
  std::atomic<uint64_t> limit = UINT64_MAX;
  disk_.set_hook([&](FaultyDisk::Call call, const std::string& path) -> Status {
    if (call != FaultyDisk::Call::write || !path.ends_with(".pack")) return {};
    disk_is_slow.pass();
    if (taken() > limit) return fail(Errc::no_space, "the disk is full");
    return {};
  });
  const std::string bytes = random_bytes(128 * kMiB, 1);
  save("file", bytes);
  EXPECT_TRUE(eventually([&] { return taken() >= bytes.size() + DiskSpace::kReserveSize; }));
  limit = taken();
  disk_is_slow.open();
  EXPECT_TRUE(eventually([&] { return volume_->status().queued_changes == 0; }));
  limit = UINT64_MAX;
  EXPECT_TRUE(eventually([&] { return bytes_in(path_) < 2 * DiskSpace::kReserveSize; }));
  reopen();
  EXPECT_TRUE(load("file") == bytes);
  disk_.set_hook(nullptr);
}

}  // namespace
}  // namespace ckptfs::test
