#include "ckptfs/conventions/lineage.h"

#include <algorithm>

#include "numbering.h"

namespace ckptfs::conventions {
namespace {

void add_numbered(Lineage& lineage, const std::string& name) {
  const Numbering numbering = numbering_of_all(part_of(name).value_or(Part{name}).shared);
  lineage.series += numbering.series;
  lineage.numbers.insert(lineage.numbers.end(), numbering.order.begin(), numbering.order.end());

  std::vector<uint64_t> parts = numbering_of_all(name).order;
  for (const uint64_t number : numbering.order) {
    if (const auto found = std::ranges::find(parts, number); found != parts.end()) {
      parts.erase(found);
    }
  }
  for (const uint64_t part : parts) lineage.series += '*' + std::to_string(part);
}

}  // namespace

std::optional<Lineage> lineage_of(std::span<const std::string> path) {
  std::vector<std::string> names;
  for (const std::string& name : path) names.push_back(final_of(name));
  if (names.empty() || names.back().empty()) return std::nullopt;

  const auto step = std::ranges::find_if(names, is_step_name);
  Lineage lineage;
  for (auto name = names.begin(); name != names.end(); ++name) {
    lineage.series += '/';
    const bool above_step = step != names.end() && name < step;
    if (above_step || (name + 1 != names.end() && is_run_name(*name))) {
      lineage.series += *name;
    } else {
      add_numbered(lineage, *name);
    }
  }
  return lineage;
}

}  // namespace ckptfs::conventions
