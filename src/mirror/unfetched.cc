#include "unfetched.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <ranges>

#include "ckptfs/history/commands.h"

namespace ckptfs::mirror {
namespace {

Timestamp time_of(const Save& save) {
  Timestamp newest;
  for (const Save::File& file : save.files) {
    if (file.has_tensors) newest = std::max(newest, file.modified);
  }
  return newest;
}

}  // namespace

Status keep_in_snapshot(volume::Volume& volume, std::string_view why, const Tell& tell) {
  const auto time = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  const std::string name = fmt::format("kept-{:%Y%m%d-%H%M%S}", time);
  Progress progress;
  TRY(history::create_snapshot({volume.history(), {}, fs::kRoot, "", progress}, name));
  tell(fmt::format("{}; the store's snapshot {} keeps what it had", why, name));
  return {};
}

std::vector<std::string> Unfetched::at_or_below(const std::string& path) const {
  const std::set<std::string>& all = changes_.unfetched;
  std::vector<std::string> found(all.lower_bound(path + "/"),
                                 all.lower_bound(path + char{'/' + 1}));
  if (all.contains(path)) found.push_back(path);
  return found;
}

std::vector<std::string> Unfetched::files_of(const Save& save) const {
  if (save.owns_directory) return at_or_below(save.path);
  std::vector<std::string> found;
  for (const Save::File& file : save.files) {
    if (changes_.unfetched.contains(file.path)) found.push_back(file.path);
  }
  return found;
}

bool Unfetched::is_in_the_tree(const Save::File& file) const {
  const auto change = changes_.pending.find(file.path);
  if (change == changes_.pending.end()) return changes_.known.contains(file.path);
  return !Item{file.path, change->second}.is_gone();
}

Status Unfetched::keep(std::string_view why) {
  if (!has_snapshot_) TRY(keep_in_snapshot(volume_, why, tell_));
  has_snapshot_ = true;
  return {};
}

Status Unfetched::remove(const std::string& path) {
  TRY(copier_.remove(path));
  changes_.unfetched.erase(path);
  changes_.known.erase(path);
  for (auto above = parent_of(path); !above.empty(); above = parent_of(above)) {
    if (changes_.known.contains(std::string(above)) || !TRY(copier_.remove(above))) break;
  }
  return {};
}

Status Unfetched::make_way_for(const Batch& batch, const StoredSaves& saves) {
  std::set<std::string> overwritten, in_the_way;
  std::set<const Save*> replaced;
  for (const Step& step : batch.steps) {
    if (step.action == Step::Action::remove) continue;
    const Save::File* const member = saves.file_at(step.path);
    if (member != nullptr && changes_.unfetched.contains(step.path) &&
        step.change.file->is_file()) {
      overwritten.insert(step.path);
      if (member->has_tensors) replaced.insert(saves.holding(step.path));
      continue;
    }
    for (std::string_view above = step.path; !above.empty(); above = parent_of(above)) {
      if (changes_.unfetched.contains(std::string(above))) in_the_way.emplace(above);
    }
    if (!step.change.file->is_directory()) {
      for (std::string& path : at_or_below(step.path)) in_the_way.insert(std::move(path));
    }
  }
  for (const Save* save : replaced) {
    for (std::string& path : files_of(*save)) {
      if (!overwritten.contains(path)) in_the_way.insert(std::move(path));
    }
  }
  if (!in_the_way.empty())
    TRY(keep(fmt::format("the job has replaced {}, which was not fetched", *in_the_way.begin())));
  for (const std::string& path : in_the_way) TRY(remove(path));
  for (const std::string& path : overwritten) changes_.unfetched.erase(path);
  return {};
}

Result<bool> Unfetched::remove_abandoned_steps(const StoredSaves& saves) {
  bool has_removed = false;
  std::vector<const Save*> absent;  // The higher steps of this series, while none is in the tree.
  std::optional<size_t> series, settled;
  for (const Save& save : saves.all() | std::views::reverse) {
    if (std::exchange(series, save.series) != save.series) absent.clear();
    if (settled == series || save.state != checkpoints::State::complete) continue;
    if (std::ranges::none_of(save.files, [&](auto& file) { return is_in_the_tree(file); })) {
      absent.push_back(&save);
      continue;
    }
    settled = series;
    for (const Save* higher : absent) {
      if (time_of(*higher) >= time_of(save)) continue;
      const std::vector<std::string> unfetched = files_of(*higher);
      if (!unfetched.empty()) {
        TRY(keep(fmt::format("the job has gone back to {}, so {} and the later ones make way",
                             save.path, absent.back()->path)));
      }
      for (const std::string& path : unfetched) TRY(remove(path));
      for (const Save::File& file : higher->files) TRY(remove(file.path));
      has_removed = true;
    }
  }
  return has_removed;
}

}  // namespace ckptfs::mirror
