#include "checkpoint.h"

#include <algorithm>
#include <map>

namespace ckptfs::history {
namespace {

using Problem = std::optional<std::string>;

constexpr std::string_view kTrainerState = "trainer_state.json";

const Member* find(const Checkpoint& checkpoint, const std::string& path) {
  const auto found = std::find_if(checkpoint.files.begin(), checkpoint.files.end(),
                                  [&](const Member& file) { return file.path == path; });
  return found == checkpoint.files.end() ? nullptr : &*found;
}

std::string top_of(const Checkpoint& checkpoint) {
  return checkpoint.directory && !checkpoint.name.empty() ? checkpoint.name + "/" : "";
}

bool has(const Checkpoint& checkpoint, std::string_view name) {
  return find(checkpoint, top_of(checkpoint) + std::string(name)) != nullptr;
}

bool is_temporary(const Checkpoint& checkpoint, const Member& file) {
  return file.name() != checkpoint.name && layout::final_name(file.name());
}

Problem problem_of_files(const Checkpoint& checkpoint) {
  Timestamp newest_tensors;
  const Member* closing = find(checkpoint, top_of(checkpoint) + std::string(kTrainerState));
  if (closing == nullptr) closing = find(checkpoint, top_of(checkpoint) + ".metadata");
  for (const Member& file : checkpoint.files) {
    if (!file.state.holds_tensors || is_temporary(checkpoint, file)) continue;
    newest_tensors = std::max(newest_tensors, file.entry.inode.modified);
  }
  for (const Member& file : checkpoint.files) {
    const fs::Inode& inode = file.entry.inode;
    // What was put there after the save had finished, such as a score, is no part of it.
    if (closing != nullptr && !may_hold_tensors(inode) &&
        inode.modified > closing->entry.inode.modified)
      continue;
    if (is_temporary(checkpoint, file)) {
      // An older one is litter from a failed save that has since been made again.
      if (may_hold_tensors(inode) && inode.modified > newest_tensors)
        return file.path + " was never renamed";
    } else if (inode.unfinished) {
      return file.path + " was interrupted";
    } else if (file.state.broken) {
      return file.path + (inode.size == 0 ? " is empty" : " is not whole");
    }
  }
  return std::nullopt;
}

Problem problem_of_counts(const Checkpoint& checkpoint) {
  std::map<std::string, std::pair<uint64_t, uint64_t>> found_of_wanted;
  for (const Member& file : checkpoint.files) {
    const std::optional<uint64_t> count = layout::part_count(file.name());
    if (!count || !may_hold_tensors(file.entry.inode) || is_temporary(checkpoint, file)) continue;
    auto& [found, wanted] =
        found_of_wanted[file.directory() + *layout::name_without_part(file.name())];
    ++found;
    wanted = *count;
  }
  for (const auto& [name, counts] : found_of_wanted) {
    if (counts.first < counts.second)
      return fmt::format("it has {} of {} shards", counts.first, counts.second);
  }
  return std::nullopt;
}

// The file that a framework writes once this one is finished.
std::optional<std::string> closing_path(const Checkpoint& checkpoint, const Member& file,
                                        bool by_trainer) {
  if (!may_hold_tensors(file.entry.inode) || is_temporary(checkpoint, file)) return std::nullopt;
  if (file.name().ends_with(".distcp")) {
    // Without collectives, each rank writes its own.
    const std::string own = file.path.substr(0, file.path.rfind('_')) + ".metadata";
    return find(checkpoint, own) != nullptr ? own : file.directory() + ".metadata";
  }
  if (const auto prefix = layout::tensorflow_prefix(file.name()))
    return file.directory() + *prefix + ".index";
  // Other ranks write their random state whenever they get to it.
  if (by_trainer && !file.name().starts_with("rng_state"))
    return top_of(checkpoint) + std::string(kTrainerState);
  return std::nullopt;
}

// The list of a model's shards, if there is one. It says nothing of other files.
std::optional<std::string> index_path(const Checkpoint& checkpoint, const Member& shard) {
  if (!layout::part_count(shard.name()) || is_temporary(checkpoint, shard)) return std::nullopt;
  const std::string stem = shard.directory() + shard.name().substr(0, shard.name().find('-')) + ".";
  for (const Member& file : checkpoint.files) {
    if (file.path.starts_with(stem) && file.path.ends_with(".index.json")) return file.path;
  }
  return std::nullopt;
}

// Sets `closed` if the checkpoint has a closing file.
Problem problem_of_closing(const Checkpoint& checkpoint, bool by_trainer, bool& closed) {
  for (const Member& file : checkpoint.files) {
    std::optional<std::string> path = closing_path(checkpoint, file, by_trainer);
    closed = closed || path;
    if (!path) path = index_path(checkpoint, file);
    if (!path) continue;
    const Member* closing = find(checkpoint, *path);
    if (closing == nullptr) return *path + " is missing";
    if (closing->entry.inode.size == 0) return *path + " is empty";
    // A copy has its files in any order, so only one that replaced another counts.
    const fs::Inode& shard = file.entry.inode;
    if (shard.overwrote && shard.modified > closing->entry.inode.modified) {
      return fmt::format("{} is older than {}", *path, file.path);
    }
  }
  return std::nullopt;
}

// Its files' paths, with what changes from save to save taken out.
std::map<std::string, std::string> shape_of(const Checkpoint& checkpoint, Timestamp up_to) {
  std::map<std::string, std::string> shape;
  for (const Member& file : checkpoint.files) {
    if (is_temporary(checkpoint, file) || file.entry.inode.modified > up_to) continue;
    const std::string path = file.path.substr(top_of(checkpoint).size());
    std::string general;
    // The numbers of parts stay, by counting the files that are alike without them.
    for (char c : path) {
      const bool sign = c == '-' && general.ends_with('=');
      if (!sign && (c < '0' || c > '9')) general += c;
    }
    size_t alike = 0;
    while (!shape.emplace(fmt::format("{}/{}", general, alike), path).second) ++alike;
  }
  return shape;
}

Problem problem_beside(const Checkpoint& checkpoint, const Checkpoint& predecessor) {
  // What was added to the earlier one after the later one's save is not of a save.
  const auto own = shape_of(checkpoint, checkpoint.time());
  for (const auto& [general, path] : shape_of(predecessor, checkpoint.time())) {
    if (!own.contains(general))
      return fmt::format("it lacks a file like {}, which {} has", path, predecessor.name);
  }
  return std::nullopt;
}

// Among the ranks' files of one step, an optimizer's is a shard like any other.
bool has_companion(const Checkpoint& checkpoint) {
  return !layout::is_companion_name(checkpoint.name) &&
         std::ranges::any_of(checkpoint.files, [&](const Member& file) {
           const auto ranked = layout::ranked_name(file.name());
           return layout::is_companion_name(file.name()) &&
                  !(ranked && ranked->save == checkpoint.name);
         });
}

// A loop of one's own may use the Trainer's names and never write its closing file.
bool series_is_by_trainer(const std::vector<Checkpoint*>& series) {
  const auto count = [&](std::string_view name) {
    return std::count_if(series.begin(), series.end(), [&](auto* one) { return has(*one, name); });
  };
  const bool numbered = series.front()->numbering.series == "checkpoint-#";
  return count(kTrainerState) > 0 ||
         (numbered && count("training_args.bin") == 1 && count("optimizer.pt") == 1);
}

void judge_series(const std::vector<Checkpoint*>& series) {
  const bool by_trainer = series_is_by_trainer(series);
  const bool any_tensors =
      std::any_of(series.begin(), series.end(), [](auto* one) { return one->holds_tensors(); });
  const Checkpoint* predecessor = nullptr;
  for (Checkpoint* checkpoint : series) {
    const auto& files = checkpoint->files;
    const bool in_series = any_tensors && !checkpoint->numbering.order.empty();
    // Of a directory that is not all the save's, there may be nothing to go by.
    const bool telling = !checkpoint->directory || checkpoint->owns_directory || !files.empty();
    checkpoint->certain = checkpoint->holds_tensors() || (in_series && telling);

    bool closed = has(*checkpoint, "_CHECKPOINT_METADATA");  // Orbax renames it in when finished.
    Problem problem = checkpoint->temporary ? Problem("its name is a temporary one")
                                            : problem_of_files(*checkpoint);
    if (!problem) problem = problem_of_counts(*checkpoint);
    const bool torn = problem.has_value();
    if (!problem) problem = problem_of_closing(*checkpoint, by_trainer, closed);
    const bool empty_of_tensors =
        checkpoint->directory && checkpoint->certain && !checkpoint->holds_tensors();
    if (!problem && empty_of_tensors) problem = "it holds no tensors";
    if (!problem && checkpoint->holds_tensors()) {
      if (!closed && predecessor != nullptr) problem = problem_beside(*checkpoint, *predecessor);
      checkpoint->lacks_predecessors_files = problem.has_value();
      // Weights may be saved without their optimizer's state on purpose.
      if (problem && !checkpoint->directory && has_companion(*predecessor))
        checkpoint->certain = false;
      predecessor = checkpoint;
    }
    // Folders that are merely numbered may be runs or data, which need not be alike.
    const bool by_likeness =
        !torn && problem && (by_trainer || checkpoint->lacks_predecessors_files);
    if (by_likeness && checkpoint->directory && !checkpoint->owns_directory)
      checkpoint->certain = false;
    checkpoint->state = problem ? State::broken : State::complete;
    checkpoint->reason = problem.value_or("");
    for (const Member& file : files) {
      if (!file.being_written) continue;
      checkpoint->state = State::being_written;
      checkpoint->reason = file.path + " is being written";
    }
  }
}

}  // namespace

bool Checkpoint::holds_tensors() const {
  return std::any_of(files.begin(), files.end(),
                     [](auto& file) { return file.state.holds_tensors; });
}

Timestamp Checkpoint::time() const {
  Timestamp newest;
  for (const Member& file : files) newest = std::max(newest, file.entry.inode.modified);
  return newest;
}

void judge(std::vector<Checkpoint>& checkpoints) {
  std::sort(checkpoints.begin(), checkpoints.end(), [](const Checkpoint& a, const Checkpoint& b) {
    return std::tie(a.numbering.order, a.name) < std::tie(b.numbering.order, b.name);
  });
  std::map<std::string, std::vector<Checkpoint*>> all_series;
  for (Checkpoint& checkpoint : checkpoints)
    all_series[checkpoint.numbering.series].push_back(&checkpoint);
  for (const auto& [name, series] : all_series) judge_series(series);
  std::erase_if(checkpoints, [](const Checkpoint& checkpoint) {
    const bool named_as_one =
        std::any_of(checkpoint.files.begin(), checkpoint.files.end(),
                    [](auto& file) { return may_hold_tensors(file.entry.inode); });
    return checkpoint.state == State::complete ? !checkpoint.holds_tensors()
                                               : !checkpoint.certain && !named_as_one;
  });
}

}  // namespace ckptfs::history
