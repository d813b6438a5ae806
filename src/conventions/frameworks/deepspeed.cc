// DeepSpeed. Rank 0 moves `latest` when its own files are done, without waiting for other ranks.

#include "../framework.h"

namespace ckptfs::conventions {
namespace {
namespace deepspeed {

bool classify(const Listing& listing, Signs& signs) {
  return signs.pointer_comes_early = any_name(listing, [](std::string_view name) {
           return name.find("_model_states.pt") != name.npos ||
                  name.find("_optim_states.pt") != name.npos;
         });
}

// Its parallel writers append "-RANK.N" to the file's name.
std::optional<Part> part_of(std::string_view name) {
  const size_t at = name.rfind(".pt-");
  if (at == name.npos) return std::nullopt;
  const Tokens rest = tokens_of(name.substr(at + 4));
  if (rest.size() != 2 || !rest[0].is_number() || !rest[1].is_number()) return std::nullopt;
  return Part{std::string(name.substr(0, at)) + ".pt-*." + rest[1].text, rest[0].value(), {}, true};
}

std::optional<uint64_t> share_count(std::string_view name) {
  return part_of(name) ? std::optional(tokens_of(name).back().value()) : std::nullopt;
}

std::optional<Kind> kind_of(std::string_view name) {
  return part_of(name) ? std::optional(Kind::tensors) : std::nullopt;
}

}  // namespace deepspeed
}  // namespace

const Framework kDeepSpeed{.name = "DeepSpeed",
                           .classify = deepspeed::classify,
                           .kind_of = deepspeed::kind_of,
                           .part_of = deepspeed::part_of,
                           .share_count = deepspeed::share_count};

}  // namespace ckptfs::conventions
