#include "history/fixture.h"

namespace ckptfs::test {
namespace {

class PairingTest : public HistoryTest {
 protected:
  // A line's saves follow from each other, and have nothing to do with those of another.
  static std::string step_of(uint64_t line, uint64_t step) {
    std::string weights = random_weights(20000, line);
    for (uint64_t i = 0; i < step; ++i) weights = trained(weights, 1000 * line + i + 100);
    return safetensors_file({weights});
  }

  void put(const std::string& path, uint64_t step, uint64_t line = 1) {
    for (size_t slash = 0; (slash = path.find('/', slash + 1)) != std::string::npos;) {
      if (!exists(path.substr(0, slash))) mkdir(path.substr(0, slash));
    }
    save(path, step_of(line, step));
  }

  void move(const std::string& from, const std::string& to) {
    must(files().rename({}, place_of(from), place_of(to), fs::RenameMode::replace));
  }

  store::ContentPtr content(const std::string& path) {
    return must(store().content(must(fs::load_inode(volume_->records(), id_of(path))).content));
  }

  double share(const store::ContentPtr& content) {
    const store::Usage usage = must(store().inspector()->measure(content));
    return static_cast<double>(usage.stored_bytes) / static_cast<double>(usage.compressed_bytes);
  }

  // Those of these paths that are stored as deltas of the very next step.
  Names deltas_among(Names paths) {
    must(volume_->checkpoints().finish_deltas(progress_));
    std::erase_if(paths, [&](const std::string& path) { return share(content(path)) > kOneStep; });
    return paths;
  }

  static constexpr double kOneStep = 0.75;
};

TEST_F(PairingTest, NumberedNamesPairInTheOrderOfTheirSteps) {
  const std::vector<Names> runs = {
      {"ckpt-9.pt", "ckpt-10.pt", "ckpt-11.pt"},
      {"epoch=3-val_loss=0.91.ckpt", "epoch=4-val_loss=0.41.ckpt", "epoch=10-val_loss=1.2.ckpt"},
      {"loss=0.91.ckpt", "loss=0.41.ckpt", "loss=0.66.ckpt"},
      {"hf/checkpoint-500/model.safetensors", "hf/checkpoint-1000/model.safetensors",
       "hf/checkpoint-1500/model.safetensors"},
      {"both/7/model-7.bin", "both/8/model-8.bin", "both/9/model-9.bin"}};
  for (uint64_t line = 0; line < runs.size(); ++line) {
    for (uint64_t step = 0; step < 3; ++step) put(runs[line][step], step, line);
    EXPECT_EQ(deltas_among(runs[line]), (Names{runs[line][0], runs[line][1]}));
  }
}

TEST_F(PairingTest, EachRankFindsItsOwnShardHoweverItIsSpelled) {
  uint64_t line = 0;
  for (const char* spelling :
       {"a/global_step{0}/zero_pp_rank_{1}_mp_rank_00_optim_states.pt", "b/step-{0}/__{1}_0.distcp",
        "c/iter_000{0}/mp_rank_0{1}/model_optim_rng.pt", "d/step-{0}/gpu{1}.pt",
        "e/gpu{1}-{0}.pt"}) {
    std::vector<Names> steps(2);
    for (uint64_t step = 0; step < 2; ++step) {
      for (uint64_t rank : {2, 0, 1}) {
        steps[step].push_back(fmt::format(fmt::runtime(spelling), step + 1, rank));
        put(steps[step].back(), step, line + rank);
      }
    }
    EXPECT_EQ(deltas_among(steps[0]), steps[0]);
    EXPECT_EQ(deltas_among(steps[1]), Names());
    line += 3;
  }
}

TEST_F(PairingTest, OneOfSeveralRelatedRunsStaysWhole) {
  put("run-1/model.pt", 0);
  put("run-2/model.pt", 1);
  put("lr1/checkpoint-5/model.pt", 2);
  put("lr2/checkpoint-6/model.pt", 3);
  put("stranger/model.pt", 0, 2);
  const Names later = {"run-2/model.pt", "lr1/checkpoint-5/model.pt", "lr2/checkpoint-6/model.pt"};
  EXPECT_EQ(deltas_among(later), later);
  EXPECT_EQ(deltas_among({"run-1/model.pt", "stranger/model.pt"}), Names());
}

TEST_F(PairingTest, AFileThatWasOverwrittenOrReplacedPairsFromHistory) {
  put("last.pt", 0);
  const ContentId overwritten = content("last.pt")->id();
  put("last.pt", 1);
  const ContentId replaced = content("last.pt")->id();
  put("last.pt.tmp", 2);
  move("last.pt.tmp", "last.pt");
  collect();
  EXPECT_EQ(deltas_among({"last.pt"}), Names());
  EXPECT_LT(share(must(store().content(overwritten))), kOneStep);
  EXPECT_LT(share(must(store().content(replaced))), kOneStep);
}

TEST_F(PairingTest, ARotatedDirectoryPairsWithOneThatWasRenamedIntoPlace) {
  put("run/step-1/model.pt", 0);
  const ContentId rotated = content("run/step-1/model.pt")->id();
  put("run/staging/model.pt", 1);
  pass();
  must(files().unlink({}, place_of("run/step-1/model.pt")));
  must(files().remove_directory(place_of("run/step-1")));
  move("run/staging", "run/step-2");
  collect();
  EXPECT_EQ(deltas_among({"run/step-2/model.pt"}), Names());
  EXPECT_LT(share(must(store().content(rotated))), kOneStep);
}

TEST_F(PairingTest, ARunThatIsCopiedInOutOfOrderEndsUpInOrder) {
  for (uint64_t step : {5, 0, 3, 1, 4, 2}) {
    put(fmt::format("ckpt-{}.pt", step), step);
    must(volume_->checkpoints().finish_deltas(progress_));
  }
  const Names older = {"ckpt-0.pt", "ckpt-1.pt", "ckpt-2.pt", "ckpt-3.pt", "ckpt-4.pt"};
  EXPECT_EQ(deltas_among(older), older);
  EXPECT_EQ(share(content("ckpt-5.pt")), 1);
}

TEST_F(PairingTest, TheNewestOfARerunDoesNotHangOnTheRunThatWasDeleted) {
  put("ckpt-900.pt", 1);
  must(volume_->checkpoints().finish_deltas(progress_));
  must(files().unlink({}, place_of("ckpt-900.pt")));
  put("ckpt-100.pt", 0);
  EXPECT_EQ(must(volume_->checkpoints().finish_deltas(progress_)), 0);
}

TEST_F(PairingTest, TheNewestStaysWholeThoughItRepeatsAnEarlierSave) {
  for (uint64_t step : {0, 1, 2}) put(fmt::format("ckpt-{}.pt", step), step % 2);
  EXPECT_EQ(deltas_among({"ckpt-1.pt", "ckpt-2.pt"}), Names{"ckpt-1.pt"});
}

TEST_F(PairingTest, WorkThatIsWaitingOutlivesARestart) {
  put("ckpt-1.pt", 0);
  put("ckpt-2.pt", 1);
  pass();
  reopen();
  EXPECT_EQ(must(volume_->checkpoints().unpaired_files()), 2);
  EXPECT_EQ(deltas_among({"ckpt-1.pt", "ckpt-2.pt"}), Names{"ckpt-1.pt"});
  EXPECT_EQ(must(volume_->checkpoints().unpaired_files()), 0);
}

}  // namespace
}  // namespace ckptfs::test
