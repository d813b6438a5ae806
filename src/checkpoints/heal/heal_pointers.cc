#include <ranges>

#include "ckptfs/history/ancestry.h"
#include "ckptfs/history/records.h"
#include "ckptfs/history/tree.h"
#include "heal_plan.h"

namespace ckptfs::checkpoints {
namespace {

using Action = Healing::Action;
using List = std::vector<const Checkpoint*>;

// Prefers a checkpoint in the pointer's own series; failing that, the newest numbered one.
const Checkpoint* best_target(const List& complete, const std::string& series) {
  const auto rank = [&](const Checkpoint* one) {
    const bool in_series = one->numbering.series == series;
    return std::tuple(in_series, in_series ? one->numbering.order : std::vector<uint64_t>(),
                      one->role >= conventions::Role::plain, !one->numbering.order.empty(),
                      one->modified());
  };
  return complete.empty() ? nullptr : *std::ranges::max_element(complete, {}, rank);
}

Result<PathChange> written_afresh(const Context& context, const Pointer& pointer,
                                  const std::string& text) {
  PathChange change{pointer.entry.name(), {pointer.entry}};
  fs::Inode& inode = change.along[0].inode;
  inode.take_bytes_of({.modified = wall_time()});
  if (!inode.is_file()) {
    inode.symlink_target = text;
    return change;
  }
  store::WriteObserver nobody;
  const auto writer = TRY(context.store.writer(nullptr, nobody));
  TRY(writer->write(0, bytes_of(text)));
  change.new_content = TRY(writer->seal());
  inode.content = change.new_content->id();
  inode.size = inode.data_bytes = text.size();
  return change;
}

// Restores the pointer from a version in which it named `target`, or else rewrites it in its style.
Result<PathChange> repoint(const Context& context, InodeId directory, const Pointer& pointer,
                           const Checkpoint& target) {
  Pointer model = pointer;
  auto versions = TRY(history::list_records(context.engine, kv::Table::version, directory));
  for (history::VersionRecord& version : versions | std::views::reverse) {
    const history::TreePin pin = TRY(context.pins.pin(version));
    if (!pin) continue;
    const auto entry = TRY(history::child_of(context.engine, version.root, pointer.entry.name()));
    if (!entry || entry->is_directory() || entry->inode.uid != pointer.entry.inode.uid) continue;
    const Pointer then = TRY(read_pointer(context, *entry));
    if (then.is_torn()) continue;
    if (then.names(target))
      return PathChange{.path = pointer.entry.name(), .along = {*entry}, .pin = pin};
    if (model.is_torn()) model = then;
  }
  return written_afresh(context, pointer, text_naming(model, target));
}

Result<bool> has_failed_writer(const Context& context, const Pointer& pointer) {
  return TRY(context.writers.find(pointer.entry.inode.origin.writer)).end == Writer::End::failure;
}

// Where to repoint if a job failed after deleting the pointer's target but before updating the
// pointer, or after updating the pointer but before beginning the save. Otherwise null.
Result<const Checkpoint*> target_if_stranded(const Context& context, const Entry& directory,
                                             const Survey& now, const Pointer& pointer,
                                             const Manner& manner) {
  if (!pointer.resumes) return nullptr;
  const bool dangles = !TRY(history::child_of(context.engine, directory, pointer.target));
  const bool failed = TRY(has_failed_writer(context, pointer));
  const std::string pattern = conventions::numbering_of(pointer.target).series;
  for (const Series& series : now.series) {
    const Checkpoint* newest = series.newest_complete();
    if (newest == nullptr || !newest->living_writers.empty()) continue;
    const bool rotated = (series.last_save && pointer.names(series.last_save->checkpoint)) ||
                         (dangles && newest->patterns.contains(pattern) &&
                          newest->written() > pointer.entry.inode.origin.written);
    const bool premature = dangles && failed && newest->patterns.contains(pattern);
    if (premature || (rotated && (newest->a_writer_failed || !manner.unasked))) return newest;
  }
  return nullptr;
}

// A job may fail between removing a link and recreating it, and would then restart from scratch.
Status plan_removed_pointer(const Context& context, const Entry& directory,
                            const SaveRecord& removal, const List& complete, Plan& plan) {
  const Writer remover = TRY(context.writers.find(removal.changer));
  if (remover.end != Writer::End::failure ||
      seconds_between(removal.changed, remover.last_seen) > kTogetherSeconds ||
      TRY(history::child_of(context.engine, directory, removal.name)))
    return {};
  auto version = TRY(history::find_record(context.engine, kv::Table::version, directory.inode.id,
                                          removal.version));
  const history::TreePin pin = version ? TRY(context.pins.pin(*version)) : history::TreePin();
  const auto entry =
      pin ? TRY(history::child_of(context.engine, version->root, removal.name)) : std::nullopt;
  if (!entry) return {};
  const Pointer pointer = TRY(read_pointer(context, *entry));
  const Checkpoint* target =
      best_target(complete, conventions::numbering_of(pointer.target).series);
  if (target == nullptr) return {};
  plan.repairs.push_back(
      {{Action::repointed, removal.name, "it was removed just before its writer failed"},
       nullptr,
       {TRY(repoint(context, directory.inode.id, pointer, *target))}});
  plan.spent.push_back(removal);
  return {};
}

}  // namespace

Status plan_pointers(const Context& context, const Entry& directory, const Survey& now,
                     const Manner& manner, Plan& plan) {
  const InodeId id = directory.inode.id;
  const history::Policy policy = TRY(history::Ancestry(context.engine).policy(id));
  if (now.series.empty() || policy.keeps_nothing() || (manner.unasked && !policy.auto_heal))
    return {};
  List going;
  for (const Repair& repair : plan.repairs) {
    if (repair.healing.action == Action::removed) going.push_back(repair.checkpoint);
  }
  List complete = now.checkpoints();
  std::erase_if(complete, [](const Checkpoint* one) { return one->state != State::complete; });
  for (const auto& [survivor, mark] : plan.survivors) complete.push_back(&survivor);

  for (const SaveRecord& removal : now.removed_pointers) {
    if (manner.only.empty()) TRY(plan_removed_pointer(context, directory, removal, complete, plan));
  }
  for (const Pointer& pointer : now.pointers) {
    const auto named = [&](const Checkpoint* one) { return pointer.names(*one); };
    if (pointer.open || (!pointer.is_torn() && std::ranges::any_of(complete, named))) continue;
    const auto gone = std::ranges::find_if(going, named);
    const Checkpoint* target = nullptr;
    if (gone != going.end()) {
      target = best_target(complete, (*gone)->numbering.series);
    } else if (pointer.is_torn()) {
      const bool failed = TRY(has_failed_writer(context, pointer));
      target = best_target(complete, "");
      if (!pointer.entry.inode.is_file() || (manner.unasked && !failed) ||
          (target == nullptr && going.empty()))
        continue;
    } else {
      target = TRY(target_if_stranded(context, directory, now, pointer, manner));
      if (target == nullptr) continue;
    }
    if (gone == going.end() && !manner.only.empty()) continue;
    const std::string& name = pointer.entry.name();
    Repair repair{{target != nullptr ? Action::repointed : Action::removed, name,
                   "it named no complete checkpoint"}};
    repair.changes.push_back(target != nullptr ? TRY(repoint(context, id, pointer, *target))
                                               : PathChange{name});
    plan.repairs.push_back(std::move(repair));
  }
  return {};
}

}  // namespace ckptfs::checkpoints
