#include <filesystem>
#include <random>
#include <thread>

#include "ckptfs/store/fault_points.h"
#include "support/data.h"
#include "support/files.h"
#include "support/gate.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

// The helpers go through this mount, and `there` makes them go through a second.
class SharingTest : public VolumeTest {
 protected:
  SharingTest() : VolumeTest(/*shared=*/true), other_(open_volume(directory_ / "other")) {}
  void TearDown() override {
    store::set_fault_hook(nullptr);
    other_.reset();
    VolumeTest::TearDown();
  }

  template <class Work>
  auto there(const Work& work) {
    const std::shared_ptr<void> back(nullptr, [this](void*) { volume_.swap(other_); });
    volume_.swap(other_);
    return work();
  }

  std::unique_ptr<fs::Handle> open(const std::string& path, fs::OpenFlags flags = {.write = true}) {
    return must(files().open(kWriter, id_of(path), flags)).handle;
  }
  std::unique_ptr<fs::Handle> open_there(const std::string& path) {
    return there([&] { return open(path); });
  }

  std::unique_ptr<volume::Volume> other_;
};

TEST_F(SharingTest, RandomDisjointWritesOfTwoMountsAllStand) {
  std::mt19937 random(1);
  constexpr size_t kBlock = 50000;
  std::string model = random_bytes(20 * kBlock + 7, 0);
  save("file", model);
  for (int round = 0; round < 8; ++round) {
    std::array handles = {open("file"), open_there("file")};
    for (int step = 0; step < 30; ++step) {
      const size_t block = random() % (25 + 5 * round);
      const size_t skip = random() % kBlock;
      const std::string bytes = random_bytes(1 + random() % (kBlock - skip), random());
      fs::Handle& handle = *handles.at((block + round) % 2);
      write(handle, block * kBlock + skip, bytes);
      model.resize(std::max(model.size(), block * kBlock + skip + bytes.size()));
      model.replace(block * kBlock + skip, bytes.size(), bytes);
      if (random() % 8 == 0) must(handle.sync());
      if (random() % 8 == 0) stat("file");
    }
    for (auto& handle : handles) close(std::move(handle));
    ASSERT_TRUE(load("file") == model && there([&] { return load("file"); }) == model) << round;
  }
}

TEST_F(SharingTest, ATruncationIsPrivateUntilAnotherMountWrites) {
  save("file", random_bytes(100, 1));
  auto truncated = start_writing("file");
  write(*truncated, 0, "ab");
  EXPECT_EQ(there([&] { return load("file"); }), random_bytes(100, 1));
  auto other = open_there("file");
  write(*other, 4, "cd");
  close(std::move(other));
  close(std::move(truncated));
  EXPECT_EQ(load("file"), std::string("ab\0\0cd", 6));
}

TEST_F(SharingTest, AShorterLengthStandsUnlessAnotherMountWroteBeyondIt) {
  for (const auto& [offset, expected] :
       {std::pair(1, std::string("0x2")), std::pair(7, std::string("012\0\0\0\0x", 8))}) {
    save("file", "012345");
    auto shortened = open("file");
    must(shortened->resize(kWriter, 3));
    auto other = open_there("file");
    write(*other, offset, "x");
    close(std::move(other));
    close(std::move(shortened));
    EXPECT_EQ(load("file"), expected);
  }
}

TEST_F(SharingTest, AppendsOfTwoMountsFollowEachOther) {
  save("log", "0\n");
  std::array handles = {open("log"), open_there("log")};
  const fs::Caller appender{.thread = kWriter.thread, .appends = true};
  must(handles[0]->write(appender, 2, bytes_of("here\n")));
  must(handles[1]->write(appender, 2, bytes_of("there\n")));
  for (auto& handle : handles) close(std::move(handle));
  EXPECT_EQ(load("log"), "0\nhere\nthere\n");
}

TEST_F(SharingTest, AnAppendStillMovesAfterAnEarlierWriteInPlaceHasCommitted) {
  save("log", "0\n");
  std::array handles = {open("log"), open_there("log")};
  write(*handles[0], 0, "1");
  must(handles[0]->sync());
  const fs::Caller appender{.thread = kWriter.thread, .appends = true};
  must(handles[0]->write(appender, 2, bytes_of("here\n")));
  must(handles[1]->write(appender, 2, bytes_of("there\n")));
  close(std::move(handles[1]));
  close(std::move(handles[0]));
  EXPECT_EQ(load("log"), "1\nthere\nhere\n");
}

TEST_F(SharingTest, OnlyGivingUpAnExclusiveLockCommits) {
  using Mode = fs::FileLock::Mode;
  save("file", "old");
  auto handle = open("file");
  const auto lock = [&](Mode mode, uint64_t owner) {
    must(
        volume_->locks()->set(id_of("file"), {.mode = mode, .owner = owner}, [] { return false; }));
  };
  write(*handle, 0, "new");
  lock(Mode::shared, 1);
  lock(Mode::none, 1);
  lock(Mode::exclusive, 2);
  EXPECT_EQ(there([&] { return load("file"); }), "old");
  lock(Mode::none, 2);
  EXPECT_EQ(there([&] { return load("file"); }), "new");
  close(std::move(handle));
}

TEST_F(SharingTest, AFileWithADeadMountsShareMissingStaysInterrupted) {
  save("file", "");
  auto survivor = open("file");
  auto doomed = open_there("file");
  write(*survivor, 0, random_weights(1000, 1));
  write(*doomed, 8000, random_weights(1000, 2));
  const std::string member =
      key_in(kv::Table::member).fixed64(other_->coordinator().own_id()).take();
  must(volume_->records().transact([&](kv::Transaction& transaction) {
    transaction.remove(member);
    return Status();
  }));
  close(std::move(survivor));
  EXPECT_TRUE(must(fs::load_inode(volume_->records(), id_of("file"))).unfinished);
  save("file", "anew");
  EXPECT_FALSE(must(fs::load_inode(volume_->records(), id_of("file"))).unfinished);
}

TEST_F(SharingTest, NoPackGoesToAFolderThatIsNotMounted) {
  there([&] { save("first", "1"); });  // So that it has claimed its ids.
  const std::string folder = config_.bucket.url;
  std::filesystem::rename(folder, folder + ".away");
  std::filesystem::create_directory(folder);
  auto handle = there([&] { return start_writing("file"); });
  write(*handle, 0, random_bytes(100 * kKiB, 1));
  EXPECT_FALSE(handle->flush(kWriter));
  handle.reset();
  EXPECT_TRUE(std::filesystem::is_empty(folder));
  std::filesystem::rename(folder + ".away", folder);
}

TEST_F(SharingTest, AKilledWriterDoesNotPutBackWhatAnotherMountHasWritten) {
  save("file", random_weights(1000, 1));
  auto doomed = start_writing("file");
  auto other = open_there("file");
  write(*other, 0, "theirs");
  close(std::move(other));
  processes_.killed = kWriter.thread;
  close(std::move(doomed));
  EXPECT_EQ(load("file"), "theirs");
  EXPECT_TRUE(must(fs::load_inode(volume_->records(), id_of("file"))).unfinished);
}

TEST_F(SharingTest, AWriterIsSeenFromItsFirstChangeToItsClose) {
  auto handle = start_writing("file");
  write(*handle, 0, random_weights(1000, 1));
  EXPECT_EQ(other_->live().writing(id_of("file")), fs::Writing::unfinished);
  EXPECT_EQ(other_->live().unfinished_files().size(), 1U);
  must(handle->flush(kWriter));
  EXPECT_EQ(other_->live().writing(id_of("file")), fs::Writing::no);
  must(handle->release());
}

TEST_F(SharingTest, WhatAnotherMountHasOpenIsNotCollected) {
  const std::string bytes = random_bytes(3 * kMiB, 1);
  save("file", bytes);
  auto reader = open_there("file");
  must(files().unlink({}, place_of("file")));
  EXPECT_EQ(collect().removed_packs, 0U);
  EXPECT_TRUE(read_all(reader->bytes()) == bytes);
  reader.reset();
  collect();
  EXPECT_EQ(pack_bytes(), 0U);
}

TEST_F(SharingTest, ADuplicateThatAnotherMountHasFoundIsNotCollected) {
  const std::string bytes = random_bytes(100 * kKiB, 1);
  save("old", bytes);
  Gate found;
  store::set_fault_hook([&](store::FaultPoint point) {
    if (point == store::FaultPoint::duplicate_found) found.pass();
  });
  auto handle = there([&] { return start_writing("new"); });
  write(*handle, 0, bytes);
  std::jthread closer([&] { close(std::move(handle)); });
  found.wait_until_reached();
  must(files().unlink({}, place_of("old")));
  EXPECT_EQ(collect().removed_packs, 0U);
  found.open();
  closer.join();
  EXPECT_TRUE(load("new") == bytes);
}

TEST_F(SharingTest, AChunkThatIsFoundAfterTheRollCallIsStoredAgain) {
  const std::string bytes = random_bytes(20 * kMiB, 1);
  save("old", bytes);
  must(files().unlink({}, place_of("old")));
  auto handle = there([&] { return start_writing("new"); });
  std::atomic<bool> once = false;
  store::set_fault_hook([&](store::FaultPoint point) {
    if (point == store::FaultPoint::garbage_claimed && !once.exchange(true))
      write(*handle, 0, bytes);
  });
  collect();
  close(std::move(handle));
  EXPECT_TRUE(once && load("new") == bytes);
}

TEST_F(SharingTest, PacksOnTheirWayAreNoStrays) {
  const std::string bytes = random_bytes(30 * kMiB, 1);
  auto handle = there([&] { return start_writing("file"); });
  write(*handle, 0, bytes);
  write_file(packs_path() + "/0000000000000040.pack", "left by a crash");
  collect();
  EXPECT_FALSE(std::filesystem::exists(packs_path() + "/0000000000000040.pack"));
  close(std::move(handle));
  EXPECT_TRUE(load("file") == bytes);
}

TEST_F(SharingTest, ReplicasThatRaceAreFoldedToOne) {
  const std::string bytes = random_bytes(30 * kMiB, 1);
  std::array handles = {start_writing("0"), there([&] { return start_writing("1"); })};
  for (auto& handle : handles) write(*handle, 0, bytes);
  for (auto& handle : handles) close(std::move(handle));
  EXPECT_GT(pack_bytes(), bytes.size() * 3 / 2);
  collect();
  EXPECT_LT(pack_bytes(), bytes.size() * 21 / 20);
  EXPECT_TRUE(load("0") == bytes && load("1") == bytes);
}

}  // namespace
}  // namespace ckptfs::test
