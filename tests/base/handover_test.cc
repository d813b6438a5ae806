#include "ckptfs/base/handover.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "ckptfs/base/descriptor.h"
#include "support/expect.h"

namespace ckptfs::test {
namespace {

class HandoverTest : public ::testing::Test {
 protected:
  Handover::Records hand_over() {
    handover_ = must(Handover::open(memory_.get(), true));
    return handover_->all_inherited();
  }

  struct stat status() const {
    struct stat found{};
    ::fstat(memory_.get(), &found);
    return found;
  }

  const Descriptor memory_{::memfd_create("handover", MFD_CLOEXEC)};
  std::unique_ptr<Handover> handover_ = must(Handover::open(memory_.get(), false));
};

TEST_F(HandoverTest, ATornChangeIsDroppedAndLaterOnesCount) {
  for (const char* key : {"a", "b1", "b2", "c"}) handover_->put(key, key);
  handover_->remove("b", "c");
  handover_->put("a", "torn");
  ASSERT_EQ(::ftruncate(memory_.get(), status().st_size - 1), 0);
  EXPECT_EQ(hand_over(), (Handover::Records{{"a", "a"}, {"c", "c"}}));
  handover_->remove("c");
  EXPECT_EQ(hand_over(), (Handover::Records{{"a", "a"}}));
}

TEST_F(HandoverTest, ItsMemoryFollowsWhatItHolds) {
  handover_->put("first", "kept");
  for (int turn = 0; turn < 10000; ++turn)
    handover_->put("key", std::to_string(turn) + std::string(4000, ' '));
  EXPECT_LT(status().st_blocks * 512, 4 * kMiB);
  EXPECT_EQ(hand_over(),
            (Handover::Records{{"first", "kept"}, {"key", "9999" + std::string(4000, ' ')}}));
}

TEST_F(HandoverTest, ASuccessorRefusesToStartFromNothing) {
  ASSERT_EQ(::ftruncate(memory_.get(), 0), 0);
  EXPECT_TRUE(fails_with(Handover::open(memory_.get(), true), Errc::corrupt));
}

}  // namespace
}  // namespace ckptfs::test
