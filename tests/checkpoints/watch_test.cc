#include "checkpoints/watches/watches.h"
#include "history/fixture.h"

namespace ckptfs::test {
namespace {

using checkpoints::Watch;
using checkpoints::Watches;
using checkpoints::WatchQueue;

// As on a follower: nothing tells the watches of a change but update_watches().
class WatchTest : public HistoryTest {
 protected:
  WatchTest() {
    volume_->checkpoints().stop();
    mkdir("run");
  }

  Result<std::shared_ptr<Watch>> watch(const std::string& path) {
    return volume_->checkpoints().watch(about(path), {.all = true, .holds = true});
  }

  void update() { volume_->checkpoints().update_watches(); }

  void remove(const std::string& path) {
    update();
    must(files().unlink({}, place_of(path)));
  }

  // Returns the path of each checkpoint that is ready, with the bytes of one file in its hold.
  std::vector<std::pair<std::string, std::string>> take_all(Watch& watch,
                                                            const std::string& inner = "") {
    std::vector<std::pair<std::string, std::string>> taken;
    while (const std::optional<Watch::Next> next = must(watch.poll(done_)).next) {
      const std::string& path = next->info.path;
      taken.emplace_back(path, load(fmt::format(".ckptfs/held/{}/{}{}", next->hold, path, inner)));
      done_ = next->number;
    }
    return taken;
  }

  uint64_t done_ = 0;
};

TEST_F(WatchTest, UpdatingBeforeEachRemovalSkipsNoneAndRepeatsNone) {
  const auto watching = must(watch("run"));
  std::vector<std::pair<std::string, std::string>> expected;
  const auto name_of = [](int step) { return fmt::format("step-{}", step); };
  const auto remove_step = [&](int step) {
    for (const char* file : {"/config.json", "/optimizer.safetensors", "/model.safetensors"})
      remove("run/" + name_of(step) + file);
    must(files().remove_directory(place_of("run/" + name_of(step))));
  };
  for (int step = 1; step <= 30; ++step) {
    const std::string directory = "run/" + name_of(step);
    mkdir(directory);
    save(directory + "/config.json", "{}");
    save(directory + "/model.safetensors", model(step));
    update();
    save(directory + "/optimizer.safetensors", model(100 + step));
    expected.emplace_back(name_of(step), model(100 + step));
    if (step > 10) remove_step(step - 10);
  }
  for (int step = 21; step <= 30; ++step) remove_step(step);
  update();
  must(history::prune(about(""), true, [](auto&) {}));
  must(volume_->free_garbage(progress_));
  collect();
  EXPECT_TRUE(take_all(*watching, "/optimizer.safetensors") == expected);
}

TEST_F(WatchTest, ASaveThatOnlyLookedCompleteIsTakenBack) {
  const auto watching = must(watch("run"));
  mkdir("run/step-1");
  save("run/step-1/model.safetensors", model(1));
  update();
  save("run/step-1/optimizer.safetensors", model(2).substr(0, 9000));
  for (const char* file : {"model", "optimizer"})
    remove(fmt::format("run/step-1/{}.safetensors", file));
  update();
  EXPECT_EQ(take_all(*watching, "/model.safetensors").size(), 0);
}

TEST_F(WatchTest, AnIdleRunIsScannedAgainOnceItChanges) {
  for (char name = 'a'; name < 'k'; ++name) {
    mkdir(fmt::format("run/job{}", name));
    save(fmt::format("run/job{}/last.safetensors", name), model(name));
  }
  pass();
  const auto watching = must(watch("run"));
  EXPECT_EQ(take_all(*watching).size(), 10);
  for (const bool is_in_its_head : {false, true}) {
    pass();
    update();
    save("run/jobc/last.safetensors", model(is_in_its_head ? 1 : 2));
    if (is_in_its_head) pass();
    remove("run/jobc/last.safetensors");
    update();
    EXPECT_EQ(take_all(*watching).size(), 1);
  }
}

TEST_F(WatchTest, AnOldStepOfALongRunIsFoundWhenItIsSavedAgain) {
  for (int step = 2; step <= 20; ++step) {
    mkdir(fmt::format("run/step-{}", step));
    save(fmt::format("run/step-{}/model.safetensors", step), model(step));
  }
  const auto watching = must(watch("run"));
  EXPECT_EQ(take_all(*watching, "/model.safetensors").size(), 19);
  for (const int step : {1, 5}) {
    pass();
    update();
    if (step == 1) mkdir("run/step-1");
    const std::string path = fmt::format("run/step-{}/model.safetensors", step);
    save(path, model(100 + step));
    remove(path);
    update();
    const auto taken = take_all(*watching, "/model.safetensors");
    ASSERT_EQ(taken.size(), 1);
    EXPECT_TRUE(taken[0].second == model(100 + step));
  }
}

TEST_F(WatchTest, AFullQueueLeavesTheRestForLater) {
  const size_t count = WatchQueue::kMaxCheckpoints + 10;
  const std::string tiny = safetensors_file({random_weights(100, 1)});
  for (size_t step = 1; step <= count; ++step)
    save(fmt::format("run/step-{}.safetensors", step), tiny);
  const auto watching = must(watch("run"));
  EXPECT_EQ(must(watching->poll(0)).notes.size(), 1);
  EXPECT_EQ(take_all(*watching).size(), WatchQueue::kMaxCheckpoints);
  update();
  must(files().rename({}, place_of("run"), place_of("gone"), fs::RenameMode::no_replace));
  update();
  const auto rest = take_all(*watching);
  ASSERT_EQ(rest.size(), 10);
  EXPECT_EQ(rest.back().first, fmt::format("step-{}.safetensors", count));
}

TEST_F(WatchTest, OnlyWhatIsQueuedAndRemovedGivesWay) {
  for (int step = 1; step <= 3; ++step)
    save(fmt::format("run/step-{}.safetensors", step), model(step));
  const auto watching = must(watch("run"));
  ASSERT_TRUE(must(watching->poll(0)).next);
  remove("run/step-1.safetensors");
  EXPECT_FALSE(volume_->checkpoints().make_room(kGiB));
  remove("run/step-2.safetensors");
  EXPECT_TRUE(volume_->checkpoints().make_room(kGiB));
  const auto taken = take_all(*watching);
  ASSERT_EQ(taken.size(), 2);
  EXPECT_EQ(taken[0].first + " " + taken[1].first, "step-1.safetensors step-3.safetensors");
}

TEST_F(WatchTest, WatchesAreBounded) {
  std::vector<std::shared_ptr<Watch>> watches(Watches::kMaxWatches);
  for (auto& one : watches) one = must(watch("run"));
  EXPECT_TRUE(watch("run").is(Errc::busy));
  watches.pop_back();
  EXPECT_TRUE(watch("run"));
}

}  // namespace
}  // namespace ckptfs::test
