// The names of files, alone and in listings, and the text of pointers.

#include <algorithm>

#include "ckptfs/conventions/convention.h"
#include "ckptfs/conventions/lineage.h"
#include "target.h"

namespace ckptfs::fuzz {
namespace {

using namespace conventions;

void check_name(std::string_view name) {
  if (const auto final = final_name(name)) CHECK(final->size() < name.size());
  const std::optional<Part> part = part_of(name);
  CHECK(part || share_count(name) == 0);
  CHECK((part && part->count) || !is_data_set_name(name));
  CHECK(!is_settings_name(name) || !is_step_name(name));
  CHECK(!vouches_for_tensors(name) || kind_of(name) == Kind::tensors);
  CHECK(name.starts_with(load_name(name)) && marker_of(name).starts_with(name));
  const Numbering numbering = numbering_of(name);
  CHECK(std::ranges::count(numbering.series, '#') >= std::ssize(numbering.order));
  CHECK(!is_step_name(name) || (!numbering.order.empty() && is_numbered_name(name)));
  CHECK(role_of(name) == Role::plain || !name.empty());
  if (const std::optional<Pointer> pointer = pointer_of(name))
    CHECK(target_in(pointer->text_for("step-7")).ends_with('7'));
}

void run(std::string_view input) {
  CHECK(input.find(target_in(text_of(exact(input)))) != input.npos);
  std::vector<std::string> names;
  for (std::string_view rest = input; !rest.empty() && names.size() < 8;) {
    names.emplace_back(rest.substr(0, std::min<size_t>(rest.find('/'), 255)));
    rest.remove_prefix(std::min(rest.size(), names.back().size() + 1));
    check_name(text_of(exact(names.back())));
  }
  const std::optional<Lineage> lineage = lineage_of(names);
  CHECK(lineage.has_value() == (!names.empty() && !final_of(names.back()).empty()));
  CHECK(!lineage || std::ranges::count(lineage->series, '/') == std::ssize(names));

  const auto groups = group_files(names);
  Listing listing{names.empty() ? "" : names[0], input.size() % 2 == 0};
  for (const std::string& name : names) {
    CHECK(groups.contains(name));
    listing.files[name] = {name.size() % 3, {std::ssize(name)}, true};
  }
  const Signs signs = classify(listing);
  CHECK(!signs.whole || signs.ended);
  CHECK(!signs.ended || !signs.framework.empty());
}

Seeds seeds() {
  return {"run-3/tmp-checkpoint-500/model-00001-of-00002.safetensors/model.safetensors.index.json",
          "layer-1-2-30-4.pt/model-2-30-0.pt/optimizer-2-30-0.pt",
          "version_0/epoch=3-step=1.5k-loss=-0.25.ckpt",
          "ckpt-5_temp/part-0.data-00000-of-00002/part-0.index/checkpoint",
          "global_step7/zero_pp_rank_0_mp_rank_00_optim_states.pt-0.2/latest",
          "iter_0000001/__0_1.distcp/__0.metadata/.metadata/latest_checkpointed_iteration.txt",
          "9.orbax-checkpoint-tmp-1/manifest.ocdbt/_CHECKPOINT_METADATA",
          "checkpoint-5/trainer_state.json/optimizer.bin/random_states_0.pkl/training_args.bin",
          "global_step_5/model_world_size_2_rank_1.pt/data.pt",
          "a-last-unfinished/a-last.ckpt/a-last-EMA.ckpt",
          "train-00003-of-00008.h5/tmpab_cd123.log/ckpt_12-31-2026.pt",
          "model_checkpoint_path: \"/a/ckpt-5\"\r\n"};
}

}  // namespace

const Target names_target{seeds, run};

}  // namespace ckptfs::fuzz
