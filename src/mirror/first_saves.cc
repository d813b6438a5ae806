#include "first_saves.h"

#include <algorithm>

#include "save_names.h"

namespace ckptfs::mirror {

void FirstSaves::note(const Batch& batch) {
  const auto tensors = std::ranges::find_if(batch.steps, [](const Step& step) {
    return step.action == Step::Action::copy && Item{step.path, step.change}.has_tensors();
  });
  if (tensors != batch.steps.end()) files_.insert(tensors->path);
}

bool FirstSaves::has_job_gone_on(const Save& save, const std::string& file) const {
  const std::string own_key = save_key(file, true);
  const bool is_a_step = is_key_of_a_step(own_key);
  const std::string_view parent = parent_of(save.path);
  const std::string run = parent.empty() ? "" : fmt::format("{}/", parent);
  bool has_gone_on = false;
  for (auto next = changes_.pending.lower_bound(run);
       next != changes_.pending.end() && next->first.starts_with(run); ++next) {
    const auto& [path, change] = *next;
    if (change.writes.empty() || !Item{path, change}.has_tensors()) continue;
    const std::string key = save_key(path, true);
    if (std::ranges::count(save.files, path, &Save::File::path) > 0) {
      has_gone_on = has_gone_on || !is_a_step;
    } else if (key == own_key) {
      return false;  // More of it is to come.
    } else {
      has_gone_on = has_gone_on || (is_a_step && is_key_of_a_step(key));
    }
  }
  return has_gone_on;
}

Status FirstSaves::confirm_those_that_ended(const StoredSaves& saves) {
  for (const std::string& file : std::exchange(files_, {})) {
    const Save* const save = saves.holding(file);
    if (save == nullptr || !saves.is_alone_in_its_series(*save)) continue;
    if (!has_job_gone_on(*save, file)) {
      files_.insert(file);
    } else if (const std::optional<fs::Inode> stored = TRY(copier_.find(file))) {
      volume_.checkpoints().confirm_save_of(*stored);
    }
  }
  return {};
}

}  // namespace ckptfs::mirror
