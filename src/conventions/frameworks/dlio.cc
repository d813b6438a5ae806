// The DLIO benchmark puts all its checkpoints in one directory, as KIND-EPOCH-STEP-RANK.pt.

#include "../framework.h"

namespace ckptfs::conventions {
namespace {
namespace dlio {

struct RankedName {
  std::string save;  // "*-EPOCH-STEP-*.pt"
  uint64_t rank = 0;
};

std::optional<RankedName> ranked_name(std::string_view name) {
  const Tokens tokens = tokens_of(name);
  if (tokens.size() < 5) return std::nullopt;
  const auto numbers = tokens.end() - 4;
  const uint64_t epoch = numbers[0].value(), step = numbers[1].value(), rank = numbers[2].value();
  const std::string middle = "-" + std::to_string(epoch) + "-" + std::to_string(step) + "-";
  std::string kind = tokens[0].text;
  if (!is_one_of(kind, {"model", "optimizer", "layer"}) || epoch == 0 || step == 0)
    return std::nullopt;
  if (kind == "layer") kind += "-" + tokens[1].text;
  if (name != kind + middle + std::to_string(rank) + ".pt") return std::nullopt;
  return RankedName{"*" + middle + "*.pt", rank};
}

// Dates match the pattern too, so require a save in which rank 0 wrote two kinds of file.
void group_files(Groups& groups) {
  std::set<std::string> saves;
  const bool by_rank = std::ranges::any_of(groups, [&](const auto& file) {
    const std::optional<RankedName> ranked = ranked_name(file.first);
    return ranked && ranked->rank == 0 && !saves.insert(ranked->save).second;
  });
  if (!by_rank) return;
  for (auto& [name, group] : groups) group = ranked_name(name).value_or(RankedName{group}).save;
}

}  // namespace dlio
}  // namespace

const Framework kDlio{.name = "DLIO", .group_files = dlio::group_files};

}  // namespace ckptfs::conventions
