#include "unfetched.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <ranges>

#include "ckptfs/base/wire.h"
#include "ckptfs/history/commands.h"

namespace ckptfs::mirror {

Status keep_in_snapshot(volume::Volume& volume, std::string_view why, const Tell& tell) {
  const auto time = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  const std::string name = fmt::format("kept-{:%Y%m%d-%H%M%S}", time);
  Progress progress;
  TRY(history::create_snapshot({volume.history(), {}, fs::kRoot, "", progress}, name));
  tell(fmt::format("{}; the store's snapshot {} keeps what it had", why, name));
  return {};
}

std::vector<std::string> Unfetched::below(const std::string& path) const {
  const std::set<std::string>& all = changes_.unfetched;
  return {all.lower_bound(path + "/"), all.lower_bound(path + char{'/' + 1})};
}

std::vector<std::string> Unfetched::files_of(const Save& save) const {
  if (save.owns_directory) return below(save.path);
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
  for (const Step& step : batch.steps) {
    if (step.action == Step::Action::remove) continue;
    // Nobody appends to a save's file.
    if (saves.file_at(step.path) != nullptr && step.change.file->is_file())
      changes_.unfetched.erase(step.path);
    std::vector<std::string> in_the_way;
    if (!step.change.file->is_directory()) in_the_way = below(step.path);
    for (std::string_view above = step.path; !above.empty(); above = parent_of(above)) {
      if (changes_.unfetched.contains(std::string(above))) in_the_way.emplace_back(above);
    }
    if (in_the_way.empty()) continue;
    TRY(keep(fmt::format("{} takes the place of what was not fetched", step.path)));
    for (const std::string& path : in_the_way) TRY(remove(path));
  }
  return {};
}

std::string Unfetched::find_moved(const std::string& directory) const {
  const auto then = changes_.known.find(directory);
  if (then == changes_.known.end() || !then->second.file) return "";
  for (const auto& [path, change] : changes_.pending) {
    if (change.file && change.file->is_directory() &&
        change.file->identity == then->second.file->identity)
      return path;
  }
  return "";
}

Status Unfetched::follow_moves() {
  for (auto& [from, to] : std::exchange(changes_.moves, {})) {
    if (below(from).empty()) continue;
    if (to.empty()) to = find_moved(from);
    if (to.empty() || is_within(to, from) || is_within(from, to)) continue;
    if (!below(to).empty())
      TRY(keep(fmt::format("{} takes the place of what was not fetched", to)));
    TRY(copier_.move(from, to));
    changes_.note_stored_move(from, to);
  }
  return {};
}

bool Unfetched::was_cleared(std::string_view path) const {
  return std::ranges::any_of(changes_.cleared, [&](const std::string& directory) {
    return is_within(parent_of(path), directory);
  });
}

Result<bool> Unfetched::give_way(const Save& higher, const Save& newer) {
  const std::vector<std::string> unfetched = files_of(higher);
  if (!unfetched.empty() && !was_cleared(higher.path)) {
    if (higher.is_before_restart) return false;
    const InodeId run = TRY(copier_.find(parent_of(newer.path))).value_or(fs::Inode()).id;
    TRY(volume_.live().set_xattr(run, checkpoints::kRestartAttribute,
                                 WireWriter().time(time_of(newer)).take(), fs::XattrMode::either));
    if (!std::exchange(has_told_of_higher_, true)) {
      tell_(
          fmt::format("the job has begun again with {}; {} was not fetched, and stays in the store",
                      newer.path, higher.path));
    }
    return true;
  }
  if (!unfetched.empty())
    TRY(keep(fmt::format("the job has begun again with {}, so the higher steps go", newer.path)));
  for (const std::string& path : unfetched) TRY(remove(path));
  for (const Save::File& file : higher.files) TRY(remove(file.path));
  return true;
}

Result<bool> Unfetched::pass_over_abandoned_steps(const StoredSaves& saves) {
  bool has_changed = false;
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
      if (time_of(*higher) < time_of(save) && TRY(give_way(*higher, save))) has_changed = true;
    }
  }
  return has_changed;
}

}  // namespace ckptfs::mirror
