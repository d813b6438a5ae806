// NVIDIA NeMo. A marker file exists beside a checkpoint until it and its EMA copy are written.

#include "../framework.h"

namespace ckptfs::conventions {
namespace {
namespace nemo {

constexpr std::string_view kMarker = "-unfinished";
constexpr std::string_view kAverage = "-EMA.ckpt";

bool classify(const Listing& listing, Signs& signs) {
  for (const auto& [path, file] : listing.files) {
    if (!path.ends_with(kMarker)) continue;
    signs.unfinished = std::string(name_in(path)) + " marks it";
    return true;
  }
  return false;
}

std::optional<Kind> kind_of(std::string_view name) {
  if (name.ends_with(kMarker)) return Kind::marker;
  return name.ends_with(".nemo") ? std::optional(Kind::tensors) : std::nullopt;
}

void group_files(Groups& groups) {
  for (auto& [name, group] : groups) {
    if (!name.ends_with(kAverage)) continue;
    const std::string weights = name.substr(0, name.size() - kAverage.size()) + ".ckpt";
    if (groups.contains(weights)) group = weights;
  }
}

std::optional<std::string> marker_of(std::string_view checkpoint) {
  return std::string(checkpoint).append(kMarker);
}

}  // namespace nemo
}  // namespace

const Framework kNemo{.name = "NeMo",
                      .classify = nemo::classify,
                      .kind_of = nemo::kind_of,
                      .group_files = nemo::group_files,
                      .marker_of = nemo::marker_of};

}  // namespace ckptfs::conventions
