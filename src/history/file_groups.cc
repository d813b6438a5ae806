#include "file_groups.h"

#include <algorithm>
#include <set>

namespace ckptfs::history {
namespace {

using layout::final_of;

// Moves an optimizer's state, and the like, to the weights that were saved beside it: those of its
// stem or, if there is only one series that it could belong to, those of its numbers.
void join_companions(std::map<std::string, Checkpoint>& groups) {
  const auto stem_of = [](const std::string& name) { return name.substr(0, name.rfind('.')); };
  std::map<std::string, Checkpoint*> by_stem;
  std::map<std::vector<uint64_t>, Checkpoint*> by_numbers;
  std::set<std::string> all_series;
  for (auto& [name, group] : groups) {
    if (layout::final_name(name) || layout::is_companion_name(name)) continue;
    by_stem[stem_of(name)] = &group;
    const layout::Numbering numbering = layout::numbering_of(name);
    if (numbering.order.empty()) continue;
    by_numbers[numbering.order] = &group;
    all_series.insert(numbering.series);
  }
  if (all_series.size() > 1) by_numbers.clear();
  for (auto group = groups.begin(); group != groups.end();) {
    const std::string name = final_of(group->first);
    Checkpoint* weights = nullptr;
    if (layout::is_companion_name(name)) {
      weights = by_stem[stem_of(name)];
      if (weights == nullptr) weights = by_numbers[layout::numbering_of(name).order];
    }
    if (weights != nullptr)
      std::ranges::move(group->second.files, std::back_inserter(weights->files));
    group = weights != nullptr ? groups.erase(group) : std::next(group);
  }
}

// Whether some save has two kinds of file from a rank 0, which sets ranks apart from dates.
bool holds_ranked_saves(const std::vector<Entry>& children) {
  std::set<std::string> saves;
  return std::ranges::any_of(children, [&](const Entry& child) {
    const auto ranked = layout::ranked_name(child.name());
    return ranked && ranked->rank == 0 && !saves.insert(ranked->save).second;
  });
}

}  // namespace

std::string group_of(const std::string& name) {
  return layout::tensorflow_prefix(final_of(name))
      .value_or(layout::name_without_part(name).value_or(name));
}

std::map<std::string, Checkpoint> group_files(const std::vector<Entry>& files) {
  std::map<std::string, Checkpoint> groups;
  const bool by_rank = holds_ranked_saves(files);
  for (const Entry& file : files) {
    if (!may_hold_tensors(file.inode) && !layout::tensorflow_prefix(final_of(file.name())))
      continue;
    const auto ranked = by_rank ? layout::ranked_name(file.name()) : std::nullopt;
    groups[ranked ? ranked->save : group_of(file.name())].files.push_back({file.name(), file});
  }
  std::erase_if(groups, [](const auto& group) {
    return std::ranges::none_of(group.second.files,
                                [](auto& file) { return may_hold_tensors(file.entry.inode); });
  });
  join_companions(groups);
  for (auto& [name, checkpoint] : groups) {
    const auto model = std::ranges::find_if(
        checkpoint.files, [](const Member& file) { return file.name().starts_with("model-"); });
    const std::string& first =
        (model == checkpoint.files.end() ? checkpoint.files[0] : *model).name();
    checkpoint.load_path = layout::tensorflow_prefix(final_of(first)).value_or(first);
  }
  return groups;
}

}  // namespace ckptfs::history
