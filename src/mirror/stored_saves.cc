#include "stored_saves.h"

#include "ckptfs/conventions/convention.h"
#include "plain_tree.h"
#include "save_names.h"

namespace ckptfs::mirror {

namespace {

constexpr size_t kMostShifted = 16;

// The same for a file of each save of a series.
std::string without_steps(std::string_view path) {
  const std::string_view parent = parent_of(path);
  const bool is_in_a_step = is_numbered_directory(parent);
  const std::string_view numbered = is_in_a_step ? parent : path;
  return fmt::format("{}/{}/{}", parent_of(numbered),
                     conventions::numbering_of(name_of(numbered)).series,
                     is_in_a_step ? name_of(path) : "");
}

}  // namespace

Timestamp time_of(const Save& save) {
  Timestamp newest;
  for (const Save::File& file : save.files) {
    if (file.has_tensors) newest = std::max(newest, file.modified);
  }
  return newest;
}

Result<StoredSaves> StoredSaves::of(checkpoints::Checkpoints& checkpoints) {
  StoredSaves saves;
  saves.all_ = TRY(checkpoints.inventory());
  for (size_t i = 0; i < saves.all_.size(); ++i) {
    const Save& save = saves.all_[i];
    if (i == save.series + 1) saves.shifted_.insert(save.series);
    if (i > save.series && (i - save.series >= kMostShifted || save.is_before_restart ||
                            time_of(save) >= time_of(saves.all_[i - 1])))
      saves.shifted_.erase(save.series);
    if (save.owns_directory) saves.directories_[save.path] = i;
    for (size_t k = 0; k < save.files.size(); ++k) {
      saves.files_[save.files[k].path] = {i, k};
      if (save.may_be_resumed) saves.sizes_[without_steps(save.files[k].path)] = save.files[k].size;
      const std::string key = save_key(save.files[k].path, true);
      if (save.state != checkpoints::State::complete) saves.partial_keys_.insert(key);
      if (is_key_of_a_step(key) && (save.may_be_resumed || !saves.steps_.contains(key)))
        saves.steps_[key] = i;
    }
    const std::string_view name = name_of(save.path);
    for (const std::string_view stem : {name, name.substr(0, name.rfind('.'))})
      saves.markers_[join_path(parent_of(save.path), conventions::marker_of(std::string(stem)))] =
          i;
  }
  return saves;
}

const Save* StoredSaves::holding(std::string_view path) const {
  if (const auto found = files_.find(path); found != files_.end())
    return &all_[found->second.first];
  for (; !path.empty(); path = parent_of(path)) {
    if (const auto found = directories_.find(path); found != directories_.end())
      return &all_[found->second];
  }
  return nullptr;
}

const Save* StoredSaves::of_the_same_step(std::string_view path) const {
  const auto found = steps_.find(save_key(path, false));
  return found == steps_.end() ? nullptr : &all_[found->second];
}

const Save::File* StoredSaves::file_at(std::string_view path) const {
  const auto found = files_.find(path);
  return found == files_.end() ? nullptr : &all_[found->second.first].files[found->second.second];
}

uint64_t StoredSaves::size_of_one_like(std::string_view path) const {
  const auto found = sizes_.find(without_steps(path));
  return found == sizes_.end() ? 0 : found->second;
}

const Save* StoredSaves::named_by(std::string_view directory, std::string_view text) const {
  if (const Save* const linked = holding(join_path(directory, text))) return linked;
  const std::string target = conventions::target_in(text);
  if (target.empty()) return nullptr;
  if (const Save* const named = holding(join_path(directory, target))) return named;
  const bool is_a_number = target.find_first_not_of("0123456789") == target.npos;
  const std::optional<uint64_t> step = conventions::numbering_of(target).step;
  const auto found = std::ranges::find_if(all_, [&](const Save& save) {
    const std::string_view name = name_of(save.path);
    return parent_of(save.path) == directory &&
           (name == target ||
            (is_a_number && step && conventions::numbering_of_directory(name).step == step));
  });
  return found == all_.end() ? nullptr : &*found;
}

bool StoredSaves::is_alone_in_its_series(const Save& save) const {
  const size_t second = save.series + 1;
  return second == all_.size() || all_[second].series != save.series;
}

const Save* StoredSaves::marked_by(std::string_view path) const {
  const auto found = markers_.find(path);
  return found == markers_.end() ? holding(path) : &all_[found->second];
}

}  // namespace ckptfs::mirror
