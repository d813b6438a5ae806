// The training scripts of diffusers: accelerate's state, with each model in a directory of its own.

#include "../framework.h"

namespace ckptfs::conventions {
namespace {
namespace diffusers {

bool classify(const Listing& listing, Signs& signs) {
  const auto is_weights = [](std::string_view name) {
    return name.starts_with("diffusion_pytorch_model") || name.starts_with("pytorch_lora_weights");
  };
  if (!is_numbered_as(listing.name, "checkpoint-") || !any_name(listing, is_weights)) return false;
  if (!listing.has("optimizer.bin") && !signs.ended) signs.suspect = "optimizer.bin is missing";
  return true;
}

}  // namespace diffusers
}  // namespace

const Framework kDiffusers{.name = "diffusers", .classify = diffusers::classify};

}  // namespace ckptfs::conventions
