#include "heal_plan.h"

#include <ranges>

#include "ckptfs/history/tree_restore.h"

namespace ckptfs::checkpoints {
namespace {

using Action = Healing::Action;
using Part = File::Part;

// A name that was free for longer than this has been taken by another experiment.
constexpr double kLongestAbsenceSeconds = 300;

// Whether the file is a temporary one that the checkpoint's job wrote for this save.
bool is_staged(const Checkpoint& checkpoint, const File& file) {
  return file.temporary && checkpoint.writers.contains(file.writer()) &&
         (is_process(file.writer()) || checkpoint.owns_directory || !checkpoint.directory);
}

// Auto-heal acts as root, so it must not let one user's failure reach another user's files.
bool has_one_owner(const Checkpoint& checkpoint, const LastSave* last) {
  std::set<uid_t> owners;
  for (const Checkpoint* save : {&checkpoint, last != nullptr ? &last->checkpoint : &checkpoint}) {
    if (save->owns_directory && save->directory) owners.insert(save->directory->inode.uid);
    for (const File& file : save->files) {
      if (save->owns_directory || file.part != Part::none) owners.insert(file.inode().uid);
    }
  }
  return owners.size() <= 1;
}

class Planner {
 public:
  Planner(const Context& context, const history::Access& access, const Entry& directory,
          const Manner& manner)
      : context_(context),
        reader_(context.engine),
        access_(access),
        directory_(directory),
        manner_(manner),
        ancestry_(reader_) {}

  Status add(const Series& series) {
    const Checkpoint* complete = series.newest_complete();
    const size_t repairs_before = plan.repairs.size();
    restored_ = false;
    for (const Checkpoint& one : series.checkpoints | std::views::reverse) {
      if (one.state == State::complete || one.state == State::thinned ||
          (!manner_.only.empty() && one.name != manner_.only))
        continue;
      const bool outdated = complete != nullptr && complete->numbering.order > one.numbering.order;
      const bool in_place = series.last_save && series.last_save->is_past_of(one);
      if (outdated && !(in_place && one.state == State::unfinished && !one.confirmed)) continue;
      TRY(add(series, one));
    }
    const bool acts = std::any_of(plan.repairs.begin() + static_cast<ptrdiff_t>(repairs_before),
                                  plan.repairs.end(),
                                  [](const Repair& repair) { return !repair.changes.empty(); });
    // A staged file may be all that shows the save before it to be complete, and a restarted job
    // overwrites it.
    const bool leaves_staged = std::ranges::any_of(series.checkpoints, [&](const Checkpoint& one) {
      return manner_.unasked && one.temporary && one.state == State::unfinished;
    });
    if ((acts || leaves_staged) && !restored_ && complete != nullptr)
      plan.survivors.emplace_back(
          *complete, complete->confirmed || complete->is_one_file() ? 0 : new_save_mark(*complete));
    return {};
  }

  Plan plan;

 private:
  Status leave(const Checkpoint& checkpoint, const std::string& why = "") {
    if (!manner_.unasked && !checkpoint.removed) {
      const std::string reason =
          fmt::format("{}: {}{}", describe(checkpoint.state), checkpoint.reason, why);
      plan.repairs.push_back({{Action::left, checkpoint.name, reason}, &checkpoint});
    }
    return {};
  }

  Result<bool> policy_allows(const Checkpoint& checkpoint, bool unasked) {
    std::set<InodeId> directories = {directory_.inode.id};
    if (checkpoint.directory) directories.insert(checkpoint.directory->inode.id);
    for (const File& file : checkpoint.files) directories.insert(file.inode().place.directory);
    for (const InodeId id : directories) {
      const history::Policy policy = TRY(ancestry_.policy(id));
      if (policy.keeps_nothing() || (unasked && !policy.auto_heal)) return false;
    }
    return true;
  }

  Status add(const Series& series, const Checkpoint& one) {
    if (one.state != State::unfinished) return leave(one);
    if (!TRY(policy_allows(one, manner_.unasked)))
      return leave(one, "; no versions are kept there");
    if (one.any_file([](const File& file) { return file.open; }))
      return leave(one, "; a file of it is open");
    if (one.a_writer_failed && one.own_writer_lives)
      return leave(one, "; another of its writers is alive");
    const LastSave* last = series.last_save ? &*series.last_save : nullptr;
    if (last != nullptr && !TRY(was_displaced_by(*last, one, context_.writers))) last = nullptr;
    const auto is_news = [&](WriterId id) { return manner_.failed.contains(id); };
    if (manner_.unasked &&
        (std::ranges::none_of(one.writers, is_news) || !one.living_writers.empty() ||
         !one.a_writer_failed || !one.recognised || !has_one_owner(one, last)))
      return {};
    if (last != nullptr && last->is_past_of(one))
      return restored_ ? Status() : restore(*last, &one, one.reason);

    const bool overwrote =
        one.any_file([](const File& file) { return file.is_member() && file.inode().overwrote; });
    if (overwrote && !one.temporary) {
      if (const std::optional<LastSave> older = TRY(find_in_versions(one)))
        return restore(*older, &one, one.reason);
    }
    // Do not remove the failed save if that would also remove remains of the last complete one.
    const bool in_place = overwrote && !one.owns_directory && !one.is_one_file();
    if (one.confirmed || in_place || one.any_file([&](const File& file) {
          return file.part == Part::stale ||
                 (file.origin().replaces != 0 && !one.inner_path(file).starts_with("../"));
        }))
      return leave(one, "; the save that it overwrote is in no version");
    if (!manner_.unasked || !one.temporary) take_out(one);
    const Checkpoint* complete = series.newest_complete();
    if (last == nullptr || restored_ || last->checkpoint.numbering.order > one.numbering.order ||
        (complete != nullptr && complete->numbering.order >= last->checkpoint.numbering.order) ||
        TRY(is_taken(last->checkpoint)))
      return {};
    return restore(*last, nullptr, "it was given up before the next was complete");
  }

  // Whether the name of `then` is now used by something other than that checkpoint's remains.
  Result<bool> is_taken(const Checkpoint& then) {
    const std::optional<Entry> there = TRY(history::child_of(reader_, directory_, then.name));
    if (!there || there->is_directory() != then.directory.has_value()) return there.has_value();
    return then.is_one_file();
  }

  void take_out(const Checkpoint& one) {
    Repair repair{{Action::removed, one.name, one.reason}, &one};
    const bool whole = one.owns_directory;
    if (whole) repair.changes.push_back({one.name});
    for (const File& file : one.files) {
      if (whole && file.path.starts_with(one.name + "/")) continue;
      // A file that saves share is not removed: it reverts with the last save, if that is known.
      if (file.origin().replaces != 0 && one.inner_path(file).starts_with("../")) continue;
      if (file.is_member() || is_staged(one, file)) repair.changes.push_back({file.path});
    }
    std::set<std::string, std::greater<>> directories;  // The deepest first.
    for (const PathChange& change : repair.changes) {
      for (size_t at = change.path.find('/'); at != std::string::npos;
           at = change.path.find('/', at + 1))
        directories.insert(change.path.substr(0, at));
    }
    if (!whole && one.directory) directories.insert(one.name);
    for (const std::string& path : directories)
      repair.changes.push_back({.path = path, .only_if_empty = true});
    plan.repairs.push_back(std::move(repair));
  }

  Status add_change(Repair& repair, const LastSave& last, const std::string& path) {
    repair.changes.push_back({path, TRY(history::entries_along(reader_, access_, last.root,
                                                               TRY(history::split_path(path))))});
    repair.changes.back().pin = last.pin;
    return {};
  }

  // Plans to restore `last`. `failed` is the save that now has its name, if any.
  Status restore(const LastSave& last, const Checkpoint* failed, const std::string& reason) {
    const Checkpoint& then = last.checkpoint;
    Repair repair{{Action::restored, then.name, reason, last.record.version}, failed};
    const bool whole =
        then.owns_directory && !TRY(history::child_of(reader_, directory_, then.name));
    if (whole) TRY(add_change(repair, last, then.name));
    std::set<std::string> written;
    for (const File& file :
         failed != nullptr ? std::span(failed->files) : std::span<const File>()) {
      if (file.is_member() || is_staged(*failed, file)) written.insert(file.path);
    }
    for (const File& file : then.files) {
      const bool rewritten = written.erase(file.path) > 0;
      if (whole && file.path.starts_with(then.name + "/")) continue;
      const std::optional<Entry> now = TRY(history::entry_at(reader_, directory_, file.path));
      const bool differs = now && (now->inode.content != file.inode().content ||
                                   now->inode.unfinished != file.inode().unfinished);
      if (file.temporary && rewritten && differs) written.insert(file.path);
      if (file.temporary) continue;
      if (now ? differs && (file.is_member() || rewritten)
              : file.is_member() || then.owns_directory)
        TRY(add_change(repair, last, file.path));
    }
    for (const std::string& path : written) {
      const std::optional<Entry> before = TRY(history::entry_at(reader_, last.root, path));
      if (before && !conventions::final_name(before->name())) {
        TRY(add_change(repair, last, path));
      } else {
        repair.changes.push_back({path});
      }
    }
    if (repair.changes.empty()) return {};
    restored_ = true;
    plan.survivors.emplace_back(then, last.record.save);
    plan.repairs.push_back(std::move(repair));
    return {};
  }

  // Finds an overwritten save that has no record, as in format 1 or in a crowded directory.
  Result<std::optional<LastSave>> find_in_versions(const Checkpoint& one) {
    auto versions = TRY(history::list_records(reader_, kv::Table::version, directory_.inode.id));
    Timestamp present = wall_time();
    for (history::VersionRecord& version : versions | std::views::reverse) {
      const history::TreePin pin = TRY(context_.pins.pin(version));
      if (!pin) continue;
      const Survey then =
          TRY(survey(context_, version.root, access_,
                     {kNewestFew, one.files[0].path.substr(0, one.files[0].path.find('/'))}));
      const auto all = then.checkpoints();
      const auto found = std::ranges::find(all, one.name, &Checkpoint::name);
      if (found == all.end()) {
        if (seconds_between(version.time, present) > kLongestAbsenceSeconds) break;
        continue;
      }
      present = version.time;
      // Skip a version made in mid-save: it holds files of the failed save, perhaps mixed with
      // older ones.
      const Checkpoint& older = **found;
      const bool mixed = older.any_file(
          [&](const File& file) { return file.is_member() && file.written() >= one.begun(); });
      if (older.state != State::complete || mixed ||
          TRY(has_lost_a_part(reader_, version.root, older)))
        continue;
      const LastSave last{
          {.version = version.number, .save = older.is_one_file() ? 0 : new_save_mark(one)},
          version.root,
          older,
          pin};
      return has_one_owner(one, &last) ? std::optional(last) : std::nullopt;
    }
    return std::nullopt;
  }

  const Context& context_;
  kv::Reader& reader_;
  const history::Access& access_;
  const Entry& directory_;
  const Manner& manner_;
  history::Ancestry ancestry_;
  bool restored_ = false;  // A save of the current series is being restored.
};

}  // namespace

Result<Plan> plan_healing(const Context& context, const history::Access& access,
                          const Entry& directory, const Survey& now, const Manner& manner) {
  Planner planner(context, access, directory, manner);
  for (const Series& series : now.series) TRY(planner.add(series));
  TRY(plan_pointers(context, directory, now, manner, planner.plan));
  return std::move(planner.plan);
}

}  // namespace ckptfs::checkpoints
