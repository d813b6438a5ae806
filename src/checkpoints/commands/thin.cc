// The command that removes a run's older checkpoints, or their optimizers' files.

#include "checkpoints/saves/save_recorder.h"
#include "ckptfs/checkpoints/checkpoints.h"
#include "ckptfs/history/inspect.h"
#include "thin_plan.h"

namespace ckptfs::checkpoints {
namespace {

// Reads in the transaction, so that another mount's change conflicts.
Status check_unchanged(kv::Reader& records, const Checkpoint& checkpoint) {
  if (TRY(is_unchanged(records, checkpoint))) return {};
  return fail(Errc::busy, "a checkpoint changed meanwhile, so nothing was removed; try again");
}

Status mark_as_thinned(fs::Editor& editor, const ThinStep& step) {
  for (const File& file : step.checkpoint->files) {
    if (!file.tensors || std::ranges::count(step.files, &file) > 0) continue;
    Entry entry = TRY(history::live_entry(editor.records(), file.inode().id));
    entry.xattrs[kThinnedAttribute] = thinned_mark(entry.inode);
    TRY(editor.copy_attributes(entry.inode.id, entry.inode, entry.xattrs));
  }
  // A trainer may rotate its checkpoints by their directories' times.
  if (const std::optional<Entry>& before = step.checkpoint->directory) {
    Entry entry = TRY(history::live_entry(editor.records(), before->inode.id));
    entry.inode.modified = before->inode.modified;
    TRY(editor.copy_attributes(entry.inode.id, entry.inode, entry.xattrs));
  }
  return {};
}

Status carry_out(const history::RequestContext& command, fs::Editor& editor, InodeId directory,
                 const std::vector<ThinStep>& steps, bool weights_only) {
  for (const ThinStep& step : steps) {
    if (step.checkpoint->state == State::complete || !step.paths.empty())
      TRY(check_unchanged(editor.records(), *step.checkpoint));
  }
  history::TreeRestore tree = command.tree_restore(editor);
  for (const ThinStep& step : steps) {
    const Checkpoint& one = *step.checkpoint;
    for (const std::string& path : step.paths)
      TRY(tree.put(directory, TRY(history::split_path(path)), nullptr));
    if (!step.paths.empty() && weights_only) TRY(mark_as_thinned(editor, step));
    // It may count as complete only by comparison with one that goes.
    if (step.paths.empty() && one.state == State::complete && !one.confirmed && !one.is_one_file())
      TRY(mark_members(editor.records(), directory, one, new_save_mark(one)));
  }
  return {};
}

}  // namespace

Result<Thinned> Checkpoints::thin(const history::Request& request, const ThinOptions& options) {
  const history::RequestContext command(request);
  const Entry directory = TRY(command.live_directory());
  const InodeId id = directory.inode.id;
  if (const Start start = TRY(start_of(*context_, command)); start.alone || !start.only.empty())
    return fail(Errc::invalid, "that is one checkpoint; name the directory of its run");
  const Survey now =
      TRY(survey_when_decided(*context_, command, directory, {}, [](auto&) { return true; }));
  const std::vector<ThinStep> steps =
      TRY(plan_thinning(*context_, command, directory, now, options));
  if (steps.empty())
    return fail(Errc::not_found,
                "no checkpoint lies right in that directory; ckptfs ls shows where they are");
  Thinned thinned;
  std::set<InodeId> going;
  for (const ThinStep& step : steps) {
    Thinned::Item item{
        info_of(*step.checkpoint, ""), step.why_kept, {step.paths.begin(), step.paths.end()}};
    for (const File* file : step.files) {
      item.bytes += file->inode().size;
      going.insert(file->inode().id);
    }
    thinned.items.push_back(std::move(item));
  }
  const history::Policy policy = TRY(history::Ancestry(command.engine).policy(id));
  thinned.trash_seconds = policy.keeps_nothing() ? 0 : policy.max_age;
  if (std::ranges::all_of(steps, [](const ThinStep& step) { return step.paths.empty(); }))
    return thinned;
  thinned.freed_bytes = TRY(history::measure_removal(command, going));
  if (!request.dry_run) update_watches();
  TRY(command.edit([&](fs::Editor& editor) {
    return carry_out(command, editor, id, steps, options.weights_only);
  }));
  recorder_->forget();
  return thinned;
}

}  // namespace ckptfs::checkpoints
