// Orbax. It renames a directory into place when that is finished, and names its files at random.

#include "../framework.h"

namespace ckptfs::conventions {
namespace {
namespace orbax {

constexpr const char* kMetadata = "_CHECKPOINT_METADATA";

bool classify(const Listing& listing, Signs& signs) {
  if (!listing.has(kMetadata)) return false;
  signs.ended = signs.whole = true;
  return true;
}

std::optional<Kind> kind_of(std::string_view name) {
  if (name == kMetadata) return Kind::closing;
  return name == "manifest.ocdbt" ? std::optional(Kind::tensors) : std::nullopt;
}

std::optional<std::string> final_name(std::string_view name) {
  const size_t at = name.rfind(".orbax-checkpoint-tmp");
  return at == name.npos ? std::nullopt : std::optional(std::string(name.substr(0, at)));
}

bool claims_its_directory(std::string_view name) { return name == kMetadata; }

}  // namespace orbax
}  // namespace

const Framework kOrbax{.name = "Orbax",
                       .classify = orbax::classify,
                       .kind_of = orbax::kind_of,
                       .final_name = orbax::final_name,
                       .claims_its_directory = orbax::claims_its_directory};

}  // namespace ckptfs::conventions
