// accelerate's save_state(). Each process writes its random state after the model and the
// optimizer.

#include "../framework.h"

namespace ckptfs::conventions {
namespace {
namespace accelerate {

bool is_random_state(std::string_view name) {
  return is_numbered_as(name, "random_states_", ".pkl");
}

bool classify(const Listing& listing, Signs& signs) {
  if (listing.has("trainer_state.json")) return false;
  if (listing.has("random_states_0.pkl")) {
    signs.ended = true;
    return true;
  }
  if (listing.has("optimizer.bin") || listing.has("pytorch_model_fsdp_0/.metadata")) {
    signs.suspect = "random_states_0.pkl is missing";
    return true;
  }
  // accelerate makes the directory first, and resumes from the highest number even if it is empty.
  return listing.is_directory && is_numbered_as(listing.name, "checkpoint_");
}

// The number counts the objects that were registered, and is no step.
std::optional<Part> part_of(std::string_view name) {
  if (!is_numbered_as(name, "custom_checkpoint_", ".pkl")) return std::nullopt;
  return Part{"custom_checkpoint_*.pkl", tokens_of(name)[2].value(), {}, true};
}

std::optional<Kind> kind_of(std::string_view name) {
  return is_random_state(name) ? std::optional(Kind::closing) : std::nullopt;
}

}  // namespace accelerate
}  // namespace

const Framework kAccelerate{.name = "accelerate",
                            .classify = accelerate::classify,
                            .kind_of = accelerate::kind_of,
                            .part_of = accelerate::part_of};

}  // namespace ckptfs::conventions
