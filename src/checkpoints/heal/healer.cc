#include "healer.h"

#include "set_aside.h"

namespace ckptfs::checkpoints {
namespace {

Status changed_meanwhile() {
  return fail(Errc::busy, "a checkpoint changed while it was being healed; try again");
}

Status check_still_so(kv::Reader& records, const Plan& plan, const Survey& before,
                      const Survey& now) {
  const auto summary = [](const Survey& survey) {
    std::map<std::string, std::pair<uint64_t, bool>> all;
    for (const Checkpoint* one : survey.checkpoints())
      all[one->name] = {fingerprint_of(*one), one->state == State::unfinished};
    for (const Pointer& one : survey.pointers)
      all[one.entry.name()] = {fast_hash(bytes_of(one.text)), one.open};
    return all;
  };
  auto then = summary(before), present = summary(now);
  for (const Repair& repair : plan.repairs) {
    if (repair.changes.empty()) continue;
    const std::string& name =
        repair.checkpoint != nullptr ? repair.checkpoint->name : repair.healing.path;
    if (then[name] != present[name]) return changed_meanwhile();
    if (repair.checkpoint != nullptr && !TRY(is_unchanged(records, *repair.checkpoint)))
      return changed_meanwhile();
  }
  return {};
}

Status apply(history::TreeRestore& tree_restore, kv::Transaction& records, InodeId directory,
             const PathChange& change) {
  const history::Path path = TRY(history::split_path(change.path));
  if (change.only_if_empty) {
    const std::optional<Entry> left =
        TRY(history::entry_at(records, TRY(history::live_entry(records, directory)), change.path));
    if (!left || left->inode.entries > 0) return {};
  }
  if (change.along.empty()) return tree_restore.put(directory, path, nullptr);
  TRY(store::retain(records, change.new_content));
  TRY(tree_restore.put(directory, path, change.along));
  return store::release(records, change.new_content ? change.new_content->id() : ContentId());
}

}  // namespace

Result<std::vector<Healing>> Healer::heal(const Entry& directory, const Survey& now) {
  Plan plan = TRY(plan_healing(context, access, directory, now, manner));
  std::set<std::string> paths;
  for (const Repair& repair : plan.repairs) {
    for (const PathChange& change : repair.changes) {
      if (!change.only_if_empty) paths.insert(change.path);
    }
  }
  const InodeId id = directory.inode.id;
  uint64_t own_number = number;
  const auto mark_survivors = [&](kv::Transaction& records) -> Status {
    for (const auto& [survivor, mark] : plan.survivors) {
      if (mark != 0) TRY(mark_members(records, id, survivor, mark));
    }
    return {};
  };
  const auto edit_all = [&](fs::Editor& editor) -> Status {
    kv::Transaction& records = editor.records();
    // Survey again inside the edit, where no other change on this mount can intervene.
    const Entry live = TRY(history::live_entry(context.engine, id));
    TRY(check_still_so(records, plan, now, TRY(survey(context, live, access, scope))));
    own_number = number != 0 ? number : TRY(new_healing_number(records));
    TRY(set_aside(records, id, own_number, paths));
    history::TreeRestore tree_restore(context.live, file_policy(), editor, access);
    for (Repair& repair : plan.repairs) {
      size_t next = tree_restore.changes().size();
      for (const PathChange& change : repair.changes) TRY(apply(tree_restore, records, id, change));
      repair.healing.changed.clear();
      for (; next < tree_restore.changes().size(); ++next)
        repair.healing.changed.push_back(tree_restore.changes()[next].path);
    }
    TRY(mark_survivors(records));
    for (const SaveRecord& record : plan.spent) drop_note(records, note_of(id, record));
    return note_outcome(records, id, own_number, paths);
  };
  const bool acts =
      std::ranges::any_of(plan.repairs, [](auto& repair) { return !repair.changes.empty(); });
  if (acts && !dry_run) TRY(before_changing());
  if (acts) TRY(history::run_edit(context.live, context.engine, dry_run, edit_all));
  if (!acts && !dry_run && !plan.survivors.empty()) TRY(context.engine.transact(mark_survivors));
  if (acts && !dry_run) {
    number = own_number;
    recorder.forget();
  }
  std::vector<Healing> healings;
  healings.reserve(plan.repairs.size());
  for (Repair& repair : plan.repairs) healings.push_back(std::move(repair.healing));
  return healings;
}

}  // namespace ckptfs::checkpoints
