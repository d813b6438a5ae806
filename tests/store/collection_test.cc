#include <thread>

#include "support/data.h"
#include "support/files.h"
#include "support/gate.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

class CollectionTest : public VolumeTest {
 protected:
  static std::string piece(int number) { return random_bytes(200 * kKiB, number); }

  // Leaves packs in which one file in four is still wanted.
  void make_sparse_packs() {
    for (int i = 0; i < 40; ++i) save(std::to_string(i), piece(i));
    must(tree().sync());
    for (int i = 0; i < 40; ++i) {
      if (i % 4 != 0) must(tree().unlink({}, place_of(std::to_string(i))));
    }
    must(tree().sync());
  }

  void expect_survivors() {
    for (int i = 0; i < 40; i += 4) EXPECT_TRUE(load(std::to_string(i)) == piece(i)) << i;
  }
};

TEST_F(CollectionTest, SpaceComesBackByItself) {
  config_.store.collect_in_background = true;
  reopen();
  make_sparse_packs();
  EXPECT_TRUE(eventually([&] { return pack_bytes() < 15 * 200 * kKiB; }));
  reopen();
  expect_survivors();
  for (int i = 0; i < 40; i += 4) must(tree().unlink({}, place_of(std::to_string(i))));
  EXPECT_TRUE(eventually([&] { return pack_bytes() == 0; }));
}

TEST_F(CollectionTest, ASteadyWriterPutsRepackingOffOnlyForATime) {
  config_.store.collect_in_background = true;
  config_.store.longest_repack_wait = std::chrono::milliseconds(1);
  reopen();
  const auto download = start_writing("download");
  const std::jthread writer([&](const std::stop_token& stop) {
    for (const std::string zeros(256 * kKiB, 0); !stop.stop_requested();) {
      write(*download, 0, zeros);
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  });
  make_sparse_packs();
  EXPECT_TRUE(eventually([&] { return pack_bytes() < 15 * 200 * kKiB; }));
}

TEST_F(CollectionTest, ADryRunChangesNothingAndPredictsTheOutcome) {
  make_sparse_packs();
  const uint64_t before = pack_bytes();
  Progress progress;
  const store::Collected predicted = must(store().collect(true, progress));
  EXPECT_EQ(pack_bytes(), before);
  EXPECT_GT(predicted.freed_bytes, 30 * 200 * kKiB);
  EXPECT_EQ(collect().freed_bytes, predicted.freed_bytes);
}

TEST_F(CollectionTest, AnOpenFileKeepsItsChunksUntilItIsReleased) {
  const std::string bytes = random_bytes(12 * kMiB, 1);
  save("file", bytes);
  reopen();
  auto reader = must(tree().open(kWriter, id_of("file"), {})).handle;
  must(tree().unlink({}, place_of("file")));
  collect();
  EXPECT_TRUE(read_all(reader->bytes()) == bytes);
  reader.reset();
  collect();
  EXPECT_EQ(pack_bytes(), 0U);
}

TEST_F(CollectionTest, AnUncommittedDuplicateKeepsTheChunksThatItFound) {
  const std::string bytes = random_bytes(6 * kMiB, 1);
  save("old", bytes);
  must(tree().sync());
  auto writer = start_writing("new");
  write(*writer, 0, bytes);
  EXPECT_TRUE(eventually([&] { return store().activity().duplicate_bytes > 4 * kMiB; }));
  must(tree().unlink({}, place_of("old")));
  collect();
  close(std::move(writer));
  reopen();
  EXPECT_TRUE(load("new") == bytes);
}

TEST_F(CollectionTest, AReadFollowsAChunkThatIsMovedUnderIt) {
  make_sparse_packs();
  reopen();
  Gate gate;
  std::atomic<bool> first = true;
  disk_.set_hook([&](FaultyDisk::Call call, const std::string& path) -> Status {
    if (call != FaultyDisk::Call::read || !path.ends_with(".pack") || !first.exchange(false))
      return {};
    gate.pass();
    return fail(Errc::not_found, "the pack has gone");
  });
  std::jthread reader([&] { EXPECT_TRUE(load("0") == piece(0)); });
  gate.wait_until_reached();
  EXPECT_GT(collect().rewritten_bytes, 0U);
  gate.open();
  reader.join();
  EXPECT_EQ(store().activity().damaged_reads, 0U);
}

TEST_F(CollectionTest, WritersRaceWithCollectionOverTheSameChunks) {
  std::atomic<bool> done = false;
  std::jthread collector([&] {
    while (!done) collect();
  });
  for (int round = 0; round < 150; ++round) {
    save("file", piece(round % 3));
    if (round % 2 == 0) must(tree().sync());
    EXPECT_TRUE(load("file") == piece(round % 3));
    must(tree().unlink({}, place_of("file")));
  }
  done = true;
  collector.join();
  collect();
  EXPECT_EQ(pack_bytes(), 0U);
}

TEST_F(CollectionTest, TinyPacksAreMerged) {
  for (int i = 0; i < 10; ++i) {
    save(std::to_string(i), random_bytes(5000, i));
    must(tree().sync());
  }
  EXPECT_EQ(pack_paths().size(), 10U);
  collect();
  EXPECT_EQ(pack_paths().size(), 1U);
  reopen();
  for (int i = 0; i < 10; ++i) EXPECT_TRUE(load(std::to_string(i)) == random_bytes(5000, i));
}

TEST_F(CollectionTest, WhatACrashLeftHalfWrittenIsRemoved) {
  auto writer = start_writing("file");
  write(*writer, 0, random_bytes(12 * kMiB, 1));
  EXPECT_TRUE(eventually([&] { return pack_bytes() > 8 * kMiB; }));
  crash();
  collect();
  EXPECT_EQ(pack_bytes(),
            must(store().inspector()->retired_totals(store::Retired::set_aside)).bytes);
  EXPECT_EQ(must(store().inspector()->pack_totals()).packs, 0U);
}

}  // namespace
}  // namespace ckptfs::test
