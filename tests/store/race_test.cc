// Each order in which a duplicate and the collection of its chunk can meet.
#include <thread>

#include "ckptfs/store/fault_points.h"
#include "support/data.h"
#include "support/files.h"
#include "support/gate.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

using store::FaultPoint;

class RaceTest : public VolumeTest {
 protected:
  RaceTest() {
    save("old", bytes_);
    must(tree().unlink({}, place_of("old")));
    must(tree().sync());
    store::set_fault_hook([this](FaultPoint point) {
      if (point == FaultPoint::chunk_hashed) hashed_ = true;
      if (point == held_at_.load()) gate_.pass();
    });
  }

  void TearDown() override {
    store::set_fault_hook(nullptr);
    collect();
    reopen();
    EXPECT_TRUE(load("new") == bytes_);
    VolumeTest::TearDown();
  }

  std::jthread collect_until(FaultPoint point) {
    held_at_ = point;
    std::jthread collector([this] { collect(); });
    gate_.wait_until_reached();
    return collector;
  }

  // In the background, since a collection on request would wait for the writer's content.
  void collect_while_writer_is_at(FaultPoint point) {
    config_.store.collect_in_background = true;
    held_at_ = point;
    std::atomic<bool> claimed = false;
    Gate collector;
    store::set_fault_hook([&](FaultPoint reached) {
      if (reached == FaultPoint::garbage_listed) collector.pass();
      if (reached == FaultPoint::garbage_claimed) claimed = true;
      if (reached == held_at_.load()) gate_.pass();
    });
    reopen();
    collector.wait_until_reached();
    save("new", bytes_);
    gate_.wait_until_reached();
    collector.open();
    EXPECT_TRUE(eventually([&] { return claimed.load(); }));
    if (point == FaultPoint::chunk_hashed) {
      EXPECT_TRUE(eventually([&] { return pack_bytes() == 0; }));
    }
    gate_.open();
    must(tree().sync());
    duplicate_bytes_ = store().activity().duplicate_bytes;
    store::set_fault_hook(nullptr);
    config_.store.collect_in_background = false;
    reopen();
  }

  const std::string bytes_ = random_bytes(100 * kKiB, 1);  // One chunk.
  std::atomic<std::optional<FaultPoint>> held_at_;
  std::atomic<bool> hashed_ = false;
  uint64_t duplicate_bytes_ = 0;
  Gate gate_;
};

TEST_F(RaceTest, AChunkCollectedBeforeItIsPinnedIsStoredAgain) {
  collect_while_writer_is_at(FaultPoint::chunk_hashed);
  EXPECT_EQ(duplicate_bytes_, 0U);
}

TEST_F(RaceTest, AChunkJustFoundIsNotCollected) {
  collect_while_writer_is_at(FaultPoint::duplicate_found);
  EXPECT_EQ(duplicate_bytes_, bytes_.size());
}

TEST_F(RaceTest, AChunkListedAsGarbageCanStillBeTakenUp) {
  const std::jthread collector = collect_until(FaultPoint::garbage_listed);
  save("new", bytes_);
  must(tree().sync());
  EXPECT_EQ(store().activity().duplicate_bytes, bytes_.size());
  gate_.open();
}

TEST_F(RaceTest, AClaimedChunkIsNoDuplicate) {
  const std::jthread collector = collect_until(FaultPoint::garbage_claimed);
  save("new", bytes_);
  EXPECT_TRUE(eventually([&] { return hashed_.load(); }));
  gate_.open();
  must(tree().sync());
  EXPECT_EQ(store().activity().duplicate_bytes, 0U);
}

TEST_F(RaceTest, AChunkWhosePackIsAboutToGoIsNoDuplicate) {
  const std::jthread collector = collect_until(FaultPoint::packs_forgotten);
  save("new", bytes_);
  must(tree().sync());
  EXPECT_EQ(store().activity().duplicate_bytes, 0U);
  gate_.open();
}

}  // namespace
}  // namespace ckptfs::test
