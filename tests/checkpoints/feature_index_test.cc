#include "checkpoints/deltas/feature_index.h"

#include <random>

#include "ckptfs/kv/tables.h"
#include "history/fixture.h"

namespace ckptfs::test {
namespace {

using checkpoints::SeriesKey;

class FeatureIndexTest : public HistoryTest {
 protected:
  static std::vector<store::Features> features_of(uint64_t model, size_t tensors = 40) {
    std::mt19937_64 random(model);
    std::vector<store::Features> features(tensors);
    for (store::Features& one : features) one.hashes = {random(), random()};
    return features;
  }

  void add(uint64_t file, const std::vector<store::Features>& features) {
    must(checkpoints::add_to_index(volume_->records(), {0, {file}}, features, is_gone_));
  }

  std::vector<uint64_t> find(const std::vector<store::Features>& features) {
    std::vector<uint64_t> files;
    for (const SeriesKey& key :
         must(checkpoints::find_relatives(volume_->records(), features, is_gone_)))
      files.push_back(key.content.value);
    return files;
  }

  uint64_t gone_below_ = 0;
  const checkpoints::IsGone is_gone_ = [this](const SeriesKey& key) {
    return key.content.value < gone_below_;
  };
};

TEST_F(FeatureIndexTest, EachShardOfABaseIsFoundAmongManyFineTunesAndStrangers) {
  const std::vector<store::Features> all = features_of(0);
  add(1, {all.begin(), all.begin() + 20});
  add(2, {all.begin() + 20, all.end()});
  for (uint64_t file = 3; file < 300; ++file) add(file, features_of(file % 2 == 0 ? 0 : file));
  const std::vector<uint64_t> found = find(all);
  EXPECT_LE(found.size(), checkpoints::kMaxRelatives);
  for (const uint64_t file : {1, 2, 298}) EXPECT_EQ(std::ranges::count(found, file), 1) << file;
  EXPECT_EQ(find(features_of(299)), std::vector<uint64_t>{299});
  EXPECT_TRUE(find(features_of(1000)).empty());
}

TEST_F(FeatureIndexTest, NothingIsLeftOfFilesThatAreGone) {
  for (uint64_t file = 1; file <= 100; ++file) add(file, features_of(file));
  gone_below_ = 101;
  EXPECT_TRUE(find(features_of(1)).empty());
  must(checkpoints::tidy_index(volume_->records(), is_gone_, progress_));
  EXPECT_TRUE(must(volume_->records().scan(all_of(kv::Table::feature), 1)).empty());
}

}  // namespace
}  // namespace ckptfs::test
