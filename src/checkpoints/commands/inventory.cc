// Every checkpoint of a store with its files, for those who copy them in and out.

#include "ckptfs/checkpoints/checkpoints.h"
#include "runs.h"

namespace ckptfs::checkpoints {
namespace {

// The highest and the newest, which differ where a job overwrites a few names in turn. A job's own
// logic may also resume from a doubtful save, if there is nothing better.
std::set<const Checkpoint*> best_of(const Series& series, Timestamp restart) {
  for (const State state : {State::complete, State::doubtful}) {
    const Checkpoint* highest = nullptr;
    const Checkpoint* newest = nullptr;
    for (const Checkpoint& one : series.checkpoints) {
      if (one.state != state || one.removed || one.temporary) continue;
      if (state == State::doubtful && one.any_file(&File::is_broken)) continue;
      if (highest == nullptr || one.modified() >= restart || highest->modified() < restart)
        highest = &one;
      if (newest == nullptr || one.modified() >= newest->modified()) newest = &one;
    }
    if (highest != nullptr) return {highest, newest};
  }
  return {};
}

CheckpointFiles files_of(const Checkpoint& one, const std::string& directory) {
  const bool owns = one.owns_directory;
  CheckpointFiles listed{history::join_path(directory, owns ? one.name : one.load_path), owns,
                         one.state};
  for (const File& file : one.files) {
    const bool is_member = file.part != File::Part::none;
    if (is_member || owns) {
      listed.files.push_back({history::join_path(directory, file.path), is_member, file.tensors,
                              file.inode().modified, file.inode().size});
    }
  }
  return listed;
}

Status add_below(const Context& context, const Entry& directory, const std::string& path, int depth,
                 std::vector<CheckpointFiles>& all) {
  const Survey here = TRY(survey(context, directory, {}, {}));
  const Timestamp restart = TRY(restart_of(context, directory));
  for (const Series& series : here.series) {
    const std::set<const Checkpoint*> best = best_of(series, restart);
    const size_t first = all.size();
    for (const Checkpoint& one : series.checkpoints) {
      if (one.removed) continue;
      const auto names_it = [&](const Pointer& pointer) { return pointer.names(one); };
      all.push_back(files_of(one, path));
      all.back().series = first;
      all.back().is_before_restart = one.modified() < restart;
      all.back().may_be_resumed =
          best.contains(&one) ||
          (one.state == State::complete && std::ranges::any_of(here.pointers, names_it));
    }
  }
  for (const Entry& inner : here.other_directories) {
    if (depth == kMaxRunDepth || inner.inode.entries == 0) continue;
    const Status added =
        add_below(context, inner, history::join_path(path, inner.name()), depth + 1, all);
    if (!added.is(Errc::not_found)) TRY(added);  // It may have been removed meanwhile.
  }
  return {};
}

}  // namespace

Result<std::vector<CheckpointFiles>> Checkpoints::inventory() {
  std::vector<CheckpointFiles> all;
  TRY(add_below(*context_, TRY(history::live_entry(context_->engine, fs::kRoot)), "", 0, all));
  return all;
}

}  // namespace ckptfs::checkpoints
