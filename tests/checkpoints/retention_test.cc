#include "ckptfs/checkpoints/commands.h"
#include "history/fixture.h"
#include "support/files.h"

namespace ckptfs::test {
namespace {

// No writer is watched, so checkpoints are judged by their files alone.
class LastSaveTest : public HistoryTest {
 protected:
  LastSaveTest() {
    config_.tells_checkpoints = true;
    reopen();
  }

  uint64_t heal() {
    return must(volume_->checkpoints().heal(about(""), [](const auto&) {})).number;
  }
  static std::string torn(uint64_t seed) { return model(seed).substr(0, 9000); }
};

TEST_F(LastSaveTest, ACheckpointWhoseVersionsHaveExpiredIsStillKeptWhenOverwritten) {
  save("model.safetensors", model(1));
  pass();
  pass(8 * 86400);
  ASSERT_EQ(versions(""), Names{});
  save("model.safetensors", torn(2));
  pass();
  heal();
  EXPECT_TRUE(load("model.safetensors") == model(1));
}

TEST_F(LastSaveTest, TheLastGoodCheckpointOutlastsCountAgeAndPressure) {
  set_policy("", {.keep_last = 1, .keep_within = 0});
  save("model.safetensors", model(1));
  pass();
  for (uint64_t seed = 2; seed < 6; ++seed) {
    save("model.safetensors", torn(seed));
    pass(3 * 86400);
  }
  limit_space(kMiB);
  EXPECT_TRUE(eventually([&] { return store().ensure_space(0).is(Errc::no_space); }));
  EXPECT_EQ(versions(""), (Names{"1", "5"}));

  limit_space(kGiB);
  EXPECT_TRUE(eventually([&] { return store().ensure_space(0).has_value(); }));
  save("model.safetensors", model(9));
  pass();
  EXPECT_FALSE(exists(".ckptfs/versions/1"));
}

TEST_F(LastSaveTest, ItIsKeptForItsOwnSeriesWhileAnotherIsComplete) {
  set_policy("", {.keep_last = 1, .keep_within = 0});
  save("last.pt", model(1));
  save("last.pt", torn(2));
  for (uint64_t seed = 3; seed < 6; ++seed) {
    save("best.pt", model(seed));
    pass();
  }
  heal();
  EXPECT_TRUE(load("last.pt") == model(1));
}

TEST_F(LastSaveTest, ALargeFileOfItThatHoldsNoTensorsStaysWithIt) {
  mkdir("last");
  for (uint64_t seed : {1, 2}) {
    save("last/tokenizer.model", random_bytes(2 * kMiB, seed));
    save("last/model.safetensors", model(seed));
    save("last/optimizer.safetensors", seed == 1 ? model(3) : torn(4));
    pass();
  }
  pass(2 * 86400);
  must(volume_->free_garbage(progress_));
  EXPECT_TRUE(load(".ckptfs/versions/1/last/tokenizer.model") == random_bytes(2 * kMiB, 1));
  heal();
  EXPECT_TRUE(load("last/optimizer.safetensors") == model(3));
}

TEST_F(LastSaveTest, AVersionThatHasLostAShardHealsNothing) {
  mkdir("last");
  for (const char* path : {"last/model.safetensors", "last/optimizer.safetensors"})
    save(path, model(1));
  pass();
  save("last/model.safetensors", torn(2));
  pass();
  history::Request optimizer = about("last");
  optimizer.below = "optimizer.safetensors";
  must(history::purge(optimizer));
  heal();
  EXPECT_TRUE(load("last/optimizer.safetensors") == model(1));
  EXPECT_TRUE(load("last/model.safetensors") == torn(2));
}

TEST_F(LastSaveTest, WhatIsSetAsideStaysForSevenDaysWhateverThePolicy) {
  set_policy("", {.keep_last = 1, .keep_within = 0, .max_age = 3600});
  save("step-1.pt", model(1));
  save("step-2.pt", torn(2));
  const std::string kept = fmt::format(".ckptfs/healed/{}", heal());
  EXPECT_FALSE(exists("step-2.pt"));
  pass();
  pass(6 * 86400);
  EXPECT_TRUE(load(kept + "/step-2.pt") == torn(2));
  pass(2 * 86400);
  EXPECT_FALSE(exists(kept));
}

}  // namespace
}  // namespace ckptfs::test
