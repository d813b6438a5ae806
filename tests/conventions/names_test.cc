#include <gtest/gtest.h>

#include "ckptfs/conventions/convention.h"

namespace ckptfs::conventions {
namespace {

using Names = std::vector<std::string>;

TEST(Names, TemporaryOnesHaveAFinalName) {
  const std::map<std::string, std::string> finals = {{"ckpt-5_temp", "ckpt-5"},
                                                     {"5.orbax-checkpoint-tmp-17", "5"},
                                                     {"prefix.3.tmp", "prefix.3"},
                                                     {".tmpAb3xYz", ""},
                                                     {"tmp-checkpoint-9", "checkpoint-9"},
                                                     {"recovery_tmp.pth.tar", "recovery.pth.tar"},
                                                     {"a.index.tempstate123", "a.index"}};
  for (const auto& [name, final] : finals) EXPECT_EQ(final_name(name), final);
  for (const char* name : {"model.pt", "page.tmpl", "sample_temp_0.7.pt", "model.tmp.pt",
                           "template", "tmp_model.pt", "low_temp.pt", "model.pt.part"})
    EXPECT_EQ(final_name(name), std::nullopt) << name;
}

TEST(Names, EachHasAKind) {
  const std::map<Kind, Names> kinds = {
      {Kind::tensors,
       {"a.pt", "a.pth.tar", "a.nemo", "a.pt.tmp", "a.pt-0.2", "a.data-00000-of-00001"}},
      {Kind::container, {"rl_model_5000_steps.zip", "checkpoint_500", "params.pkl", "best.npz"}},
      {Kind::closing, {".metadata", "__3.metadata", "trainer_state.json", "a.index"}},
      {Kind::marker, {"a-unfinished", "checkpoint-is-incomplete.txt"}},
      {Kind::pointer,
       {"latest", "checkpoint", "last_checkpoint", "latest_checkpointed_iteration.txt"}},
      {Kind::download, {"a.pt.part", "3f9c.incomplete"}},
      {Kind::log, {"events.out.tfevents.1", "train.log"}},
      {Kind::other,
       {"images.zip", "results_step_5.pkl", "config.json", "last_run.txt", "model.py"}}};
  for (const auto& [kind, names] : kinds) {
    for (const std::string& name : names) EXPECT_EQ(kind_of(name), kind) << name;
  }
}

TEST(Names, EachHasARole) {
  const std::map<Role, Names> roles = {{Role::scratch, {"tmp9k_3xv7j"}},
                                       {Role::backup, {"last.pt.bak", "ckpt_old.pt"}},
                                       {Role::copy, {"best-checkpoint-8", "a-last-EMA.ckpt"}},
                                       {Role::plain, {"model.pt", "step-5", "gemma.pt"}},
                                       {Role::last, {"last.ckpt", "checkpoint.pth"}},
                                       {Role::final, {"final", "model_final.pth"}}};
  for (const auto& [role, names] : roles) {
    for (const std::string& name : names) EXPECT_EQ(role_of(name), role) << name;
  }
}

TEST(Names, ASeriesIsOrderedByEpochAndStepNotByMetric) {
  for (const Names& series : std::vector<Names>{
           {"val_loss=0.91-epoch=9-step=900.ckpt", "val_loss=-1.2-epoch=10-step=1000.ckpt"},
           {"step-1000-epoch-1.pt", "step-500-epoch-2.pt"},
           {"step-500.pt", "step-1k.pt", "step-1.5k.pt", "step-2000.pt"},
           {"ep0-ba50-rank0.pt", "ep1-ba100-rank0.pt"},
           {"a-consumed_samples=4800.0-last", "a-consumed_samples=14400.0-last"},
           {"ckpt_12-31-2026.pt", "ckpt_01-01-2027.pt"},
           {"step1-9f3a1c", "step2-07be22", "step3-c41d90"},
           {"step1-loss2.31", "step2-lossnan", "step3-loss1e-05", "step4-loss2.5e-05"},
           {"model9.h5", "model10.h5"}}) {
    for (size_t i = 1; i < series.size(); ++i) {
      const Numbering early = numbering_of(series[i - 1]), late = numbering_of(series[i]);
      EXPECT_EQ(early.series, late.series);
      EXPECT_LT(early.order, late.order) << series[i];
    }
  }
}

TEST(Names, NumbersThatNameAModelOrARunMakeNoSeries) {
  for (const char* name :
       {"gpt2.pt", "llama-7b", "llama-tp2", "seed_3.pt", "lora_rank8.pt", "a.h5"}) {
    EXPECT_EQ(numbering_of(name).series, name);
    EXPECT_FALSE(is_numbered_name(name)) << name;
  }
  EXPECT_EQ(numbering_of("seed42_step100").step, 100U);
  EXPECT_EQ(numbering_of("rl_model_5000_steps.zip").step, 5000U);
  EXPECT_EQ(numbering_of("epoch_3.pth").step, std::nullopt);
}

TEST(Names, AWordIsAWholeRunOfLettersInAnyCase) {
  for (const char* name : {"Epoch3", "a_STEP_5", "5000_steps", "x9ckpt7.pt", "caf\xc3\xa9step5"})
    EXPECT_TRUE(is_step_name(name)) << name;
  for (const char* name :
       {"", "5", "step", "footstep5", "stepper5", "averylongwordthatendsinstep5"})
    EXPECT_FALSE(is_step_name(name)) << name;
}

TEST(Names, ANumberMakesAShardOnlyBesideOthers) {
  const auto count = [](const Names& names, bool directories) {
    return parts_among(names, directories).size();
  };
  EXPECT_EQ(count({"rank_0.pt", "rank_1.pt"}, false), 2U);
  EXPECT_EQ(count({"s1_rank0.pt", "s1_rank1.pt", "part1.pt"}, false), 2U);
  EXPECT_EQ(count({"step1_rank0.pt", "step1_rank1.pt", "step2_rank1.pt"}, false), 3U);
  EXPECT_EQ(count({"model-00002-of-00003.safetensors"}, false), 1U);
  EXPECT_EQ(count({"mp_rank_00_000", "mp_rank_00_001"}, true), 2U);
  EXPECT_EQ(count({"consolidated.00.pth", "lora_rank8.pt", "lora_rank16.pt"}, false), 0U);
  EXPECT_EQ(count({"llama-tp1", "llama-tp2", "llama-tp4"}, true), 0U);
}

TEST(Names, APointerIsReadHoweverItWasTyped) {
  for (const char* text : {"step-5", "step-5\n", "step-5\r\n", "\xef\xbb\xbfstep-5", " step-5 ",
                           "/work/step-5/", "model_checkpoint_path: \"/a/step-5\"\nother: \"b\"\n"})
    EXPECT_EQ(target_in(text), "step-5") << text;
  EXPECT_EQ(target_in(" \n"), "");
}

}  // namespace
}  // namespace ckptfs::conventions
