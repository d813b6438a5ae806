#include "stored_saves.h"

#include "ckptfs/conventions/convention.h"
#include "plain_tree.h"
#include "save_names.h"

namespace ckptfs::mirror {

Result<StoredSaves> StoredSaves::of(checkpoints::Checkpoints& checkpoints) {
  StoredSaves saves;
  saves.all_ = TRY(checkpoints.inventory());
  for (size_t i = 0; i < saves.all_.size(); ++i) {
    const Save& save = saves.all_[i];
    if (save.owns_directory) saves.directories_[save.path] = i;
    for (size_t k = 0; k < save.files.size(); ++k) {
      saves.files_[save.files[k].path] = {i, k};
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
