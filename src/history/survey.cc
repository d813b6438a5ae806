#include "survey.h"

#include <algorithm>

#include "file_groups.h"
#include "tree.h"

namespace ckptfs::history {
namespace {

constexpr int kMaxCheckpointDepth = 6;

using layout::final_of;

bool is_pointer(const Entry& entry) {
  return !entry.is_directory() && layout::is_pointer_name(entry.name());
}

bool describes_tensors(const std::string& name) {
  return name.starts_with(".metadata") || name == "trainer_state.json" ||
         name.ends_with(".index.json") || layout::tensorflow_prefix(name);
}

bool is_orbax_marker(const std::string& name) {
  return name == "_CHECKPOINT_METADATA" || name == "manifest.ocdbt";
}

template <class Range, class Test>
bool any(const Range& range, const Test& test) {
  return std::any_of(range.begin(), range.end(), test);
}

// A directory that may be one checkpoint, with all its files.
struct Candidate {
  std::string name;
  std::vector<Member> files;

  // The names from the directory down to a file.
  static Path inner_names(const Member& file, const std::string& top) {
    return split_path(file.path.substr(top.size())).value_or(Path());
  }

  // Whether it holds a series or a pointer. One that is named for a step may repeat that step
  // inside, and point at it, as a Trainer's checkpoint does when DeepSpeed writes it.
  bool is_run(const std::string& top) const {
    const bool for_a_step = layout::is_step_name(final_of(name));
    const std::vector<uint64_t> own = layout::numbering_of(final_of(name)).order;
    std::map<std::string, std::string> first_of_series;
    for (const Member& file : files) {
      if (is_pointer(file.entry) && !for_a_step) return true;
      if (!may_hold_tensors(file.entry.inode)) continue;
      std::string parent;
      for (const std::string& inner : inner_names(file, top)) {
        const std::string group = group_of(final_of(inner));
        const layout::Numbering numbering = layout::numbering_of(group);
        if (layout::is_step_name(group)) {
          if (!for_a_step || std::count(own.begin(), own.end(), numbering.order[0]) == 0)
            return true;
        } else if (!for_a_step && !numbering.order.empty()) {
          if (first_of_series.emplace(parent + numbering.series, group).first->second != group)
            return true;
        }
        parent += inner + "/";
      }
    }
    return false;
  }

  // Whether files lie directly in it that make sense only together.
  bool has_parts(const std::string& top) const {
    return any(files, [&](const Member& file) {
      const Path names = inner_names(file, top);
      if (names.size() == 1 &&
          (is_orbax_marker(file.name()) || file.name() == "trainer_state.json"))
        return true;
      if (!may_hold_tensors(file.entry.inode) || layout::tensorflow_prefix(file.name()))
        return false;
      return layout::is_part_name(names[0]) ||
             (names.size() == 1 && layout::is_companion_name(file.name()));
    });
  }
};

class Surveyor {
 public:
  Surveyor(Parts& parts, const Access& access) : parts_(parts), access_(access) {}

  Result<Survey> run(const Entry& directory) {
    if (!spend(directory)) return Survey();
    const std::vector<Entry> children = TRY(children_of(parts_.engine, directory));
    // Only a directory that is worth it is listed to its depth.
    const bool may_be_one = is_numbered(directory.name()) || any(children, [](const Entry& child) {
                              return may_hold_tensors(child.inode) ||
                                     is_orbax_marker(child.name()) ||
                                     layout::is_part_name(child.name());
                            });
    if (may_be_one && !any(children, is_pointer_unless_step(directory))) {
      const uint64_t budget = budget_;
      if (std::optional<Checkpoint> itself = TRY(as_checkpoint(directory, ""))) {
        Survey survey{{std::move(*itself)}};
        judge(survey.checkpoints);
        return survey;
      }
      budget_ = budget;
    }
    return survey_children(children);
  }

 private:
  static std::function<bool(const Entry&)> is_pointer_unless_step(const Entry& directory) {
    return [step = layout::is_step_name(directory.name())](const Entry& child) {
      return !step && is_pointer(child);
    };
  }

  static bool is_numbered(const std::string& name) {
    const std::string final = final_of(name);
    if (layout::is_part_name(final)) return false;
    return layout::is_step_name(final) ||
           (layout::ends_in_number(final) && layout::numbering_of(final).order.size() == 1 &&
            !layout::is_run_name(final));
  }

  bool spend(const Entry& directory) {
    if (child_count(directory) > budget_) return false;
    budget_ -= child_count(directory);
    return true;
  }

  Result<Survey> survey_children(const std::vector<Entry>& children) {
    Survey survey;
    std::vector<Entry> files;
    // Last first: in a very large run, the newest checkpoints are the ones that matter.
    std::vector<std::pair<std::vector<uint64_t>, const Entry*>> directories;
    for (const Entry& child : children) {
      if (child.is_directory()) {
        directories.emplace_back(layout::numbering_of(child.name()).order, &child);
      } else if (is_pointer(child) || S_ISLNK(child.inode.mode)) {
        survey.pointers.push_back(child);
      } else {
        files.push_back(child);
      }
    }
    std::sort(directories.rbegin(), directories.rend());
    for (const auto& [order, child] : directories) {
      if (std::optional<Checkpoint> checkpoint = TRY(as_checkpoint(*child, child->name()))) {
        survey.checkpoints.push_back(std::move(*checkpoint));
      } else {
        survey.other_directories.push_back(*child);
      }
    }
    for (auto& [name, checkpoint] : group_files(files)) {
      TRY(finish(checkpoint, name, name));
      survey.checkpoints.push_back(std::move(checkpoint));
    }
    judge(survey.checkpoints);
    return survey;
  }

  // False if it is too deep or too large to be a checkpoint, or cannot be read.
  Result<bool> gather(const Entry& directory, const std::string& path, int depth,
                      std::vector<Member>& files) {
    if (depth > kMaxCheckpointDepth || !spend(directory)) return false;
    if (!access_.require_readable(parts_.engine, directory, path)) return false;
    for (Entry& child : TRY(children_of(parts_.engine, directory))) {
      const std::string child_path = join_path(path, child.name());
      if (child.is_directory()) {
        if (!TRY(gather(child, child_path, depth + 1, files))) return false;
      } else if (!layout::is_log_name(child.name())) {
        files.push_back({child_path, std::move(child)});
      }
    }
    return true;
  }

  Result<std::optional<Checkpoint>> as_checkpoint(const Entry& directory, const std::string& path) {
    const std::string& name = directory.name();
    const bool numbered = is_numbered(name);
    if (!numbered && !directory.live && directory.tree.tensor_files == 0) return std::nullopt;
    if (!path.empty() && layout::is_part_name(name)) return std::nullopt;
    Candidate candidate{name};
    const std::string top = path.empty() ? "" : path + "/";
    if (!TRY(gather(directory, path, 0, candidate.files))) return std::nullopt;
    // A bare number means something only beside other numbers, which its parent's survey sees.
    const bool by_name = path.empty() ? layout::is_step_name(final_of(name)) : numbered;
    if (candidate.is_run(top) || (!by_name && !candidate.has_parts(top))) return std::nullopt;

    Checkpoint checkpoint{
        .load_path = path, .directory = directory, .files = std::move(candidate.files)};
    checkpoint.owns_directory =
        layout::is_step_name(final_of(name)) || (numbered && layout::final_name(name)) ||
        any(checkpoint.files, [](const Member& file) { return is_orbax_marker(file.name()); });
    if (!checkpoint.owns_directory) {
      // Elsewhere, a file of that name is as likely to be the user's own.
      const bool pretrained = any(checkpoint.files, [](const Member& file) {
        return file.name().ends_with(".index.json");
      });
      std::erase_if(checkpoint.files, [&](const Member& file) {
        if (pretrained && file.name() == "config.json") return false;
        return !may_hold_tensors(file.entry.inode) && !describes_tensors(file.name());
      });
    }
    TRY(finish(checkpoint, path, name));
    // A folder that merely has a temporary name may be somebody's scratch space.
    checkpoint.temporary =
        checkpoint.temporary && (checkpoint.owns_directory || name.ends_with(".tmp"));
    return checkpoint;
  }

  Status finish(Checkpoint& checkpoint, const std::string& name, const std::string& own_name) {
    checkpoint.name = name;
    checkpoint.temporary = layout::final_name(own_name).has_value();
    checkpoint.numbering = layout::numbering_of(final_of(own_name));
    for (Member& file : checkpoint.files) {
      const fs::Writing writing =
          file.entry.live ? parts_.live.writing(file.entry.inode.id) : fs::Writing::no;
      // A checkpoint's first bytes, and its closing file, pass for a log.
      const bool named = may_hold_tensors(file.entry.inode) || describes_tensors(file.name());
      file.being_written = writing == fs::Writing::unfinished ||
                           (writing == fs::Writing::log && (named || file.entry.inode.unfinished));
      file.state = TRY(parts_.files.of(file.entry.inode));
    }
    return {};
  }

  Parts& parts_;
  const Access& access_;
  uint64_t budget_ = kMaxSurveyedEntries;
};

}  // namespace

Result<Survey> survey(Parts& parts, const Entry& directory, const Access& access) {
  return Surveyor(parts, access).run(directory);
}

}  // namespace ckptfs::history
