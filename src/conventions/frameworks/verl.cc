// verl. Each shard says how many ranks there are. Its tracker is Megatron's.

#include "../framework.h"

namespace ckptfs::conventions {
namespace {
namespace verl {

constexpr std::string_view kWorld = "_world_size_";

bool is_shard(std::string_view name) {
  return name.find(kWorld) != name.npos && name.ends_with(".pt");
}

bool classify(const Listing& listing, Signs& signs) {
  if (!is_numbered_as(listing.name, "global_step_") || !any_name(listing, is_shard)) return false;
  signs.ended = listing.has("data.pt");  // The driver writes it once every role has saved.
  return true;
}

// "model_world_size_8_rank_3.pt"
std::optional<Part> part_of(std::string_view name) {
  if (!is_shard(name)) return std::nullopt;
  const size_t at = name.find(kWorld) + kWorld.size();
  const Tokens rest = tokens_of(name.substr(at));
  if (rest.size() != 4 || !rest[0].is_number() || rest[1].text != "rank" || !rest[2].is_number())
    return std::nullopt;
  return Part{std::string(name.substr(0, at + rest[2].begin)) + "*.pt", rest[2].value(),
              rest[0].value(), true};
}

}  // namespace verl
}  // namespace

const Framework kVerl{.name = "verl", .classify = verl::classify, .part_of = verl::part_of};

}  // namespace ckptfs::conventions
