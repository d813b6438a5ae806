#include <gtest/gtest.h>

#include <sstream>

#include "ckptfs/conventions/convention.h"

namespace ckptfs::conventions {
namespace {

struct Row {
  const char* name;  // A directory's ends in a slash.
  // In the order written. '!' before one that overwrote another, and '0:' before an empty one.
  const char* files;
  std::string_view framework;
  std::string_view verdict;
};

constexpr Row kRows[] = {
    {"s/", "__0_0.distcp 0:__1_0.distcp .metadata", "torch DCP", "ended"},
    {"s/", "__0_0.distcp __1_0.distcp", "torch DCP", "unfinished"},
    {"s/", "__0_0.distcp 0:.metadata", "torch DCP", "unfinished"},
    {"s/", "__1_0.distcp .metadata !__0_0.distcp", "torch DCP", "unfinished"},
    {"s/", ".metadata __0_0.distcp", "torch DCP", "ended"},
    {"s/", "__0_0.distcp __1_0.distcp __0.metadata __1.metadata", "torch DCP", ""},
    {"s/", "__0_0.distcp __1_0.distcp __0.metadata", "torch DCP", "unfinished"},
    {"s/", "actor/__0_0.distcp actor/.metadata", "torch DCP", ""},
    {"checkpoint-5/", "model.safetensors optimizer.pt trainer_state.json !rng_state_1.pth",
     "transformers", "ended"},
    {"checkpoint-5/", "model.safetensors training_args.bin optimizer.pt", "transformers",
     "unfinished"},
    {"checkpoint-5/", "model.safetensors training_args.bin", "transformers", "suspect"},
    {"checkpoint-5/", "trainer_state.json !model.safetensors", "transformers", "suspect"},
    {"checkpoint-5/", "0:checkpoint-is-incomplete.txt trainer_state.json", "transformers",
     "unfinished"},
    {"m/", "model-00001-of-00002.safetensors", "", "unfinished"},
    {"m/", "rank_0.pt rank_2.pt", "", "suspect"},
    {"m/", "layer_00.pt layer_03.pt", "", ""},
    {"checkpoint_0/", "", "accelerate", ""},
    {"state/", "model.safetensors optimizer.bin", "accelerate", "suspect"},
    {"state/", "model.safetensors optimizer.bin random_states_0.pkl", "accelerate", "ended"},
    {"checkpoint-5/", "unet/diffusion_pytorch_model.safetensors", "diffusers", "suspect"},
    {"checkpoint-5/", "unet/diffusion_pytorch_model.safetensors optimizer.bin random_states_0.pkl",
     "diffusers", "ended"},
    {"iter_0001000/", "mp_rank_00/model_optim_rng.pt", "Megatron", ""},
    {"iter_0001000/", "__0_0.distcp .metadata", "Megatron", "suspect"},
    {"iter_0001000/", "__0_0.distcp .metadata metadata.json", "Megatron", "ended"},
    {"a-last.ckpt", "0:a-last-unfinished a-last.ckpt", "NeMo", "unfinished"},
    {"global_step_5/", "actor/model_world_size_2_rank_0.pt", "verl", "unfinished"},
    {"global_step_5/", "actor/model_world_size_1_rank_0.pt data.pt", "verl", "ended"},
    {"epoch_0/", "model-00001-of-00001.safetensors ../recipe_state/recipe_state.pt", "torchtune",
     "ended"},
    {"ep1-ba100-rank0.pt", "ep1-ba100-rank0.pt", "Composer", ""},
    {"model_0004999.pth", "model_0004999.pth", "detectron2", ""},
    {"iter_500.pth", "iter_500.pth", "mmengine", ""},
    {"best/", "mp_rank_00_model_states.pt", "DeepSpeed", ""},
    {"ckpt-5", "ckpt-5.data-00000-of-00001 ckpt-5.index", "TensorFlow", "ended"},
    {"ckpt-5", "ckpt-5.data-00000-of-00001", "TensorFlow", "unfinished"},
    {"5/", "_CHECKPOINT_METADATA default/manifest.ocdbt", "Orbax", "ended"},
    {"step-5/", "model.pt optimizer.pt", "", ""},
};

Listing listing_of(const Row& row) {
  Listing listing{row.name, std::string_view(row.name).ends_with('/')};
  if (listing.is_directory) listing.name.pop_back();
  std::istringstream files(row.files);
  for (std::string path; files >> path;) {
    const bool overwrote = path.starts_with('!'), empty = path.starts_with("0:");
    const Listing::File file{empty ? 0U : 100U, {std::ssize(listing.files)}, overwrote};
    listing.files[path.substr(overwrote ? 1 : empty ? 2 : 0)] = file;
  }
  return listing;
}

TEST(Frameworks, EachIsKnownByItsSignatureAndTellsHowFarASaveHasCome) {
  for (const Row& row : kRows) {
    const Signs signs = classify(listing_of(row));
    const std::string_view verdict = !signs.unfinished.empty() ? "unfinished"
                                     : !signs.suspect.empty()  ? "suspect"
                                     : signs.ended             ? "ended"
                                                               : "";
    EXPECT_EQ(signs.framework, row.framework) << row.name << " " << row.files;
    EXPECT_EQ(verdict, row.verdict) << row.name << " " << row.files;
  }
}

TEST(Frameworks, FilesSideBySideAreGroupedByTheirNames) {
  using Groups = std::map<std::string, std::string>;
  for (const Groups& groups : std::vector<Groups>{
           {{"c-5.index", "c-5"},
            {"c-5.data-00000-of-00001", "c-5"},
            {"c-6.index.tempstate1", "c-6"}},
           {{"a.ckpt", "a.ckpt"}, {"a-EMA.ckpt", "a.ckpt"}, {"b-EMA.ckpt", "b-EMA.ckpt"}},
           {{"model-1-5-0.pt", "*-1-5-*.pt"}, {"optimizer-1-5-0.pt", "*-1-5-*.pt"}},
           {{"model-2025-11-29.pt", "model-2025-11-29.pt"},
            {"optimizer-2025-11-29.pt", "optimizer-2025-11-29.pt"}},
           {{"ep1-ba5-rank0.pt", "ep1-ba5-rank*.pt"}, {"ep1-ba5-rank1.pt", "ep1-ba5-rank*.pt"}}}) {
    std::vector<std::string> names;
    for (const auto& [name, group] : groups) names.push_back(name);
    EXPECT_EQ(group_files(names), groups);
  }
}

TEST(Frameworks, PointersAreWrittenInTheirOwnManner) {
  EXPECT_EQ(pointer_of("latest_checkpointed_iteration.txt")->text_for("iter_0001000"), "1000");
  EXPECT_EQ(pointer_of("checkpoint")->text_for("c-5"), "model_checkpoint_path: \"c-5\"\n");
  EXPECT_EQ(pointer_of("last_checkpoint")->text_for("model_0004999.pth"), "model_0004999.pth");
  EXPECT_TRUE(pointer_of("latest_checkpointed_iteration.txt")->waits_for_all_ranks);
  EXPECT_FALSE(pointer_of("latest")->waits_for_all_ranks);
}

}  // namespace
}  // namespace ckptfs::conventions
