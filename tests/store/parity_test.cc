#include "store/pack/parity.h"

#include <random>

#include "ckptfs/store/packs.h"
#include "store/model/records.h"
#include "support/data.h"
#include "support/files.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

constexpr size_t kBlock = kIoAlignment;

std::vector<uint8_t> pack_of(size_t data_size) {
  const std::string data = random_bytes(data_size, 1);
  std::vector<uint8_t> pack(data.begin(), data.end());
  pack.resize(data_size + store::parity_size(data_size));
  store::write_parity(pack);
  return pack;
}

TEST(Parity, ItTakesAtMostAHundredthOrThreeBlocks) {
  for (size_t size = kBlock; size <= 40 * kMiB; size += kBlock) {
    ASSERT_LE(store::parity_size(size), std::max(size / 100, 3 * kBlock)) << size;
    ASSERT_EQ(store::data_size_of(size + store::parity_size(size)), size);
  }
}

TEST(Parity, AnyOneRunIsMendedExactly) {
  std::mt19937_64 random(1);
  for (const auto& [size, run] : {std::pair<size_t, size_t>{kBlock, 4 * kKiB},
                                  {100 * kKiB, 4 * kKiB},
                                  {8 * kMiB, 64 * kKiB},
                                  {15 * kMiB, 128 * kKiB}}) {
    const std::vector<uint8_t> sound = pack_of(size);
    for (int trial = 0; trial < 30; ++trial) {
      // Half of them near the end, where the data, the parity and the table meet.
      const size_t last = sound.size() - run;
      const size_t span = trial % 2 == 0 ? last : std::min(last, sound.size() - size + run);
      const size_t at = last - random() % (span + 1);
      std::vector<uint8_t> pack = sound;
      for (uint8_t& byte : MutableBytes(pack).subspan(at, run)) byte = static_cast<uint8_t>(~byte);
      const store::Mending mending = store::mend(pack);
      EXPECT_GT(mending.damaged_blocks, 0U);
      EXPECT_EQ(mending.lost_blocks, 0U);
      ASSERT_TRUE(pack == sound) << run << " bytes at " << at << " of " << sound.size();
    }
  }
}

TEST(Parity, TwoBlocksOfOneStripeAreLostAndTheOthersMended) {
  const std::vector<uint8_t> sound = pack_of(100 * kKiB);
  std::vector<uint8_t> pack = sound;
  for (const size_t block : {0, 2, 3}) pack[block * kBlock] ^= 1;
  EXPECT_EQ(store::mend(pack).lost_blocks, 2U);
  EXPECT_EQ(pack[3 * kBlock], sound[3 * kBlock]);
}

class MendingTest : public VolumeTest {
 protected:
  MendingTest() {
    save("file", bytes_);
    reopen();
    pack_ = pack_paths().at(0);
  }

  void expect_mended_for_good() {
    EXPECT_EQ(store().activity().mended_packs, 1U);
    EXPECT_EQ(volume_->status().errors, std::vector<std::string>());
    Progress progress;
    must(store().collect_routinely(progress));
    EXPECT_FALSE(std::filesystem::exists(pack_));
    reopen();
    EXPECT_TRUE(load("file") == bytes_);
    EXPECT_EQ(store().activity().mended_packs, 0U);
  }

  const std::string bytes_ = random_bytes(3 * kMiB, 1);
  std::string pack_;
};

TEST_F(MendingTest, AReadMendsAndTheCollectorRewrites) {
  flip_byte(pack_, kMiB);
  EXPECT_TRUE(load("file") == bytes_);
  expect_mended_for_good();
}

TEST_F(MendingTest, TheScrubberFindsDamageThatNoReadWouldMeet) {
  flip_byte(pack_, std::filesystem::file_size(pack_) - 2 * kBlock);
  config_.scrub_interval = std::chrono::seconds(1);
  reopen();
  ASSERT_TRUE(eventually([&] {
    return must(store::load_pack(volume_->records(),
                                 *store::pack_named(pack_.substr(pack_.rfind('/') + 1))))
        .damaged;
  }));
  expect_mended_for_good();
}

TEST_F(MendingTest, ABadSectorIsMended) {
  // The chunk's read fails, then that of the pack's first piece, and then that of its first block.
  disk_.set_hook([left = std::make_shared<std::atomic<int>>(3)](FaultyDisk::Call call,
                                                                const std::string& path) -> Status {
    if (call == FaultyDisk::Call::read && path.ends_with(".pack") && --*left >= 0)
      return fail(Errc::io, "Input/output error");
    return {};
  });
  const auto file = must(files().open(kWriter, id_of("file"), {})).handle;
  EXPECT_EQ(text_of(must(file->bytes().read(kMiB + 5, 7)).at(0).bytes), bytes_.substr(kMiB + 5, 7));
  EXPECT_EQ(store().activity().mended_packs, 1U);
}

TEST_F(MendingTest, APackBeyondMendingCostsOnlyItsDamagedChunks) {
  save("head", bytes_.substr(0, kMiB));
  reopen();
  const size_t at = read_file(pack_).find(bytes_.substr(2 * kMiB + 100, 16));
  write_file(pack_, read_file(pack_).replace(at, 200 * kKiB, 200 * kKiB, '\0'));
  EXPECT_THROW(load("file"), std::runtime_error);
  EXPECT_EQ(store().activity().mended_packs, 0U);
  collect();
  std::filesystem::remove(pack_);
  reopen();
  EXPECT_TRUE(load("head") == bytes_.substr(0, kMiB));
}

}  // namespace
}  // namespace ckptfs::test
