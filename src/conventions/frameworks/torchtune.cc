// torchtune. It writes the weights to epoch_N/, then overwrites the one optimizer state that all
// saves share.

#include "../framework.h"

namespace ckptfs::conventions {
namespace {
namespace torchtune {

bool classify(const Listing& listing, Signs& signs) {
  if (!any_name(listing, [](std::string_view name) { return name == "recipe_state.pt"; }))
    return false;
  signs.ended = true;
  return true;
}

bool is_shared_by_saves(std::string_view directory) { return directory == "recipe_state"; }

}  // namespace torchtune
}  // namespace

const Framework kTorchtune{.name = "torchtune",
                           .classify = torchtune::classify,
                           .is_shared_by_saves = torchtune::is_shared_by_saves};

}  // namespace ckptfs::conventions
