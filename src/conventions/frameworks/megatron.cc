// Megatron-LM. Its tracker holds the bare step, and is written after a barrier of all ranks.

#include "../framework.h"

namespace ckptfs::conventions {
namespace {
namespace megatron {

bool classify(const Listing& listing, Signs& signs) {
  if (!listing.is_directory || listing.name.size() < std::string_view("iter_0000000").size() ||
      !is_numbered_as(listing.name, "iter_"))
    return false;
  // A distributed checkpoint writes metadata.json last, and cannot be loaded without it.
  signs.ended = listing.has("metadata.json");
  signs.whole = signs.whole && signs.ended;
  if (!signs.ended && listing.has(".metadata")) signs.suspect = "metadata.json is missing";
  return true;
}

std::optional<Pointer> pointer_of(std::string_view name) {
  if (name != "latest_checkpointed_iteration.txt") return std::nullopt;
  return Pointer{true, [](std::string_view checkpoint) {
                   return std::to_string(numbering_of(checkpoint).step.value_or(0));
                 }};
}

}  // namespace megatron
}  // namespace

const Framework kMegatron{
    .name = "Megatron", .classify = megatron::classify, .pointer_of = megatron::pointer_of};

}  // namespace ckptfs::conventions
