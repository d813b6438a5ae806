#include <algorithm>
#include <numeric>
#include <random>

#include "support/data.h"
#include "support/test_volume.h"

namespace ckptfs::test {
namespace {

class ReductionTest : public VolumeTest {
 protected:
  uint64_t growth_from(const std::string& path, const std::string& bytes) {
    must(tree().sync());
    const uint64_t before = pack_bytes();
    save(path, bytes);
    must(tree().sync());
    EXPECT_TRUE(load(path) == bytes);
    return pack_bytes() - before;
  }
};

TEST_F(ReductionTest, UnchangedTensorsAreStoredOnceWhereverTheyLie) {
  const std::string a = random_weights(700000, 1);
  const std::string b = random_weights(30000, 2);
  const std::string changed = random_weights(30000, 3);
  EXPECT_LT(growth_from("first", safetensors_file({a, b})), (a.size() + b.size()) * 85 / 100);
  EXPECT_LT(growth_from("second", safetensors_file({changed, b, a}, "shift")), changed.size());
}

TEST_F(ReductionTest, ShiftedCopiesOfUnknownBytesShareTheirChunks) {
  const std::string bytes = random_bytes(40 * kMiB, 1);
  growth_from("original", bytes);
  for (size_t shift = 1; shift <= 5; ++shift) {
    EXPECT_LT(growth_from(std::to_string(shift), std::string(shift, 's') + bytes),
              bytes.size() * 3 / 100);
  }
}

TEST_F(ReductionTest, CutsDoNotDependOnTheSizeOrOrderOfWrites) {
  for (const std::string& bytes :
       {safetensors_file({random_weights(kMiB, 1), random_weights(20000, 2)}),
        random_bytes(5 * kMiB, 3)}) {
    growth_from("in-order", bytes);
    const uint64_t before = pack_bytes();
    constexpr size_t kPiece = 70001;
    std::vector<size_t> order(bytes.size() / kPiece + 1);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::mt19937(1));
    auto handle = start_writing("shuffled");
    for (size_t piece : order) write(*handle, piece * kPiece, bytes.substr(piece * kPiece, kPiece));
    close(std::move(handle));
    must(tree().sync());
    EXPECT_EQ(pack_bytes(), before);
    EXPECT_TRUE(load("shuffled") == bytes);
  }
}

TEST_F(ReductionTest, ACopySharesChunksWithoutHashingThem) {
  const std::string bytes = random_bytes(20 * kMiB, 1);
  growth_from("source", bytes);
  const uint64_t ingested = store().activity().ingested_bytes;
  {
    const auto source = must(tree().open(kWriter, id_of("source"), {})).handle;
    auto copy = start_writing("copy");
    EXPECT_EQ(must(copy->copy_from(kWriter, *source, 3, 0, kGiB)), bytes.size() - 3);
    close(std::move(copy));
  }
  must(tree().unlink({}, place_of("source")));
  collect();
  EXPECT_EQ(store().activity().ingested_bytes, ingested);
  reopen();
  EXPECT_TRUE(load("copy") == bytes.substr(3));
}

}  // namespace
}  // namespace ckptfs::test
