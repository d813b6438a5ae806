#include "intake.h"

#include <algorithm>

#include "ckptfs/base/log.h"
#include "save_names.h"

namespace ckptfs::mirror {
namespace {

using Action = Step::Action;

constexpr std::chrono::milliseconds kPassInterval{100};
// Looking and planning take at most this share of a core.
constexpr int kPlanningShare = 10;
constexpr std::chrono::seconds kAfterFailure{5};
// So many files of a save are opened before any is read, so that its removal cannot stop that.
constexpr size_t kMostOpen = 512;
// A removal can wait for a save, and its directory for the removal. More is for changing files.
constexpr int kMostLastPasses = 8;
constexpr uint64_t kLogOverlap = 4 * kKiB;

Failure changed_meanwhile() { return fail(Errc::busy, "it keeps changing"); }

bool copies_a_file(const Step& step) {
  return step.action == Action::copy && step.change.file->is_file();
}

}  // namespace

Status Intake::take_due() {
  if (now() < next_pass_) return {};
  TRY(pass(Stage::running));
  return {};
}

Status Intake::take_all(Stage stage) {
  for (int passes = 0; passes < kMostLastPasses; ++passes) {
    saves_good_until_ = {};
    if (!TRY(pass(stage))) break;
  }
  return {};
}

Status Intake::refresh_saves(Stage stage) {
  saves_ = TRY(StoredSaves::of(volume_.checkpoints()));
  const bool is_of_the_job = stage != Stage::found && stage != Stage::abandoned;
  if (is_of_the_job && TRY(unfetched_.pass_over_abandoned_steps(saves_)))
    saves_ = TRY(StoredSaves::of(volume_.checkpoints()));
  // That is the one state that changes with time alone.
  const bool may_change =
      std::ranges::count(saves_.all(), checkpoints::State::saving, &Save::state) > 0;
  saves_good_until_ = may_change ? after(std::chrono::seconds(1)) : Deadline::max();
  has_a_new_save_ = has_a_new_save_ && may_change;
  return {};
}

Result<bool> Intake::pass(Stage stage) {
  const Deadline start = now();
  changes_.look(stage != Stage::running);
  if (!TRY(tree_.look(""))) return false;  // It may have been moved, which deletes nothing.
  if (!changes_.moves.empty()) saves_good_until_ = {};
  TRY(unfetched_.follow_moves());
  const auto is_no_log = [](const auto& one) { return !is_log(one.first); };
  if (now() >= saves_good_until_ &&
      (has_a_new_save_ || std::ranges::any_of(changes_.pending, is_no_log)))
    TRY(refresh_saves(stage));
  if (now() < saves_good_until_) TRY(first_saves_.confirm_those_that_ended(saves_));
  const std::vector<Batch> batches = TRY(plan(changes_, saves_, copier_, stage));
  next_pass_ = after(std::clamp<Deadline::duration>(kPlanningShare * (now() - start), kPassInterval,
                                                    kAfterFailure));
  progress_.done_bytes = progress_.total_bytes = 0;
  for (const Batch& batch : batches) {
    for (const Step& step : batch.steps)
      progress_.total_bytes += copies_a_file(step) ? step.change.file->size : 0;
  }
  bool is_worth_another = false;
  bool lacks_a_save = false;
  for (const Batch& batch : batches) {
    if (lacks_a_save && batch.kind == Batch::Kind::pointer) continue;
    const Result<bool> taken = take(batch);
    if (!taken) note_failure(batch, taken.error());
    lacks_a_save = lacks_a_save || (!taken && batch.kind == Batch::Kind::save);
    is_worth_another = is_worth_another || taken.value_or(taken.is(Errc::busy));
  }
  return is_worth_another;
}

void Intake::note_failure(const Batch& batch, const Error& error) {
  for (const Step& step : batch.steps) {
    const auto pending = changes_.pending.find(step.path);
    if (pending == changes_.pending.end()) continue;
    if (error.code == Errc::busy) {
      pending->second.first = std::max(pending->second.first, now() - kQuiet);
    } else {
      pending->second.not_before = after(kAfterFailure);
      if (step.action != Action::remove) changes_.note_problem(step.path, error);
    }
  }
}

Status Intake::open(const Step& step, Staged& staged) {
  Result<Descriptor> file = tree_.open(step.path);
  if (file.is(Errc::not_found) || file.is(Errc::not_directory)) return changed_meanwhile();
  staged.file = TRY(std::move(file));
  const PlainFile now = TRY(status_of(staged.file));
  const PlainFile& seen = *step.change.file;
  const bool is_as_seen =
      is_log(step.path) ? now.identity == seen.identity : now.is_unwritten_since(seen);
  return is_as_seen ? Status() : changed_meanwhile();
}

Status Intake::read(const Step& step, Staged& staged) {
  const PlainFile& seen = *step.change.file;
  const bool grows = is_log(step.path);
  if (!staged.file) TRY(open(step, staged));
  const auto then = changes_.known.find(step.path);
  const std::optional<fs::Inode> stored = TRY(copier_.find(step.path));
  if (then != changes_.known.end() && then->second.file && stored && stored->is_file() &&
      stored->content == then->second.content) {
    if (step.change.writes.empty() && seen.is_unwritten_since(*then->second.file)) return {};
    if (grows && seen.identity == then->second.file->identity && seen.size > stored->size &&
        TRY(copier_.agrees_from(staged.file, *stored,
                                stored->size - std::min(stored->size, kLogOverlap)))) {
      staged.grows = stored;
      return {};
    }
  }
  // A file's times may be too coarse to show a write, but inotify's are not.
  const auto check = [&](uint64_t bytes) -> Status {
    progress_.done_bytes += bytes;
    meanwhile_();
    if (grows || changes_.pending.at(step.path).modifications == step.change.modifications)
      return {};
    const std::optional<PlainFile> named = TRY(tree_.look(step.path));
    return named && named->identity == seen.identity ? changed_meanwhile() : Status();
  };
  staged.content = TRY(copier_.stage(staged.file, seen, grows, check));
  staged.has_new_bytes = true;
  staged.file = Descriptor();
  return check(0);
}

// The store takes a smaller save for complete once its job has gone on to the next. So first show
// which files of it are still to come.
Status Intake::mark_partial_saves(const std::string& next_file) {
  const std::string own_key = save_key(next_file, true);
  const std::set<std::string>& partial = saves_.partial_keys();
  if (partial.size() == partial.count(own_key) || !is_key_of_a_step(own_key)) return {};
  for (const auto& [path, change] : changes_.pending) {
    if (!Item{path, change}.has_tensors() || is_temporary(path) || change.writes.empty()) continue;
    const std::string key = save_key(path, true);
    if (key == own_key || !partial.contains(key) || TRY(copier_.find(path))) continue;
    TRY(copier_.put_placeholder(path));
    changes_.known[path] = {};
    saves_good_until_ = {};
  }
  return {};
}

Result<bool> Intake::take(const Batch& batch) {
  std::vector<Staged> staged(batch.steps.size());
  std::vector<size_t> files;
  for (size_t i = 0; i < batch.steps.size(); ++i) {
    if (copies_a_file(batch.steps[i])) files.push_back(i);
  }
  // Small files first: one of them may be the next save's first.
  std::ranges::stable_sort(files, {},
                           [&](size_t i) { return batch.steps[i].change.file->size >= kMiB; });
  for (size_t i = files.size() - std::min(files.size(), kMostOpen); i < files.size(); ++i)
    TRY(open(batch.steps[files[i]], staged[files[i]]));
  for (const size_t i : files) TRY(read(batch.steps[i], staged[i]));
  if (!files.empty()) TRY(mark_partial_saves(batch.steps[files.back()].path));
  TRY(unfetched_.make_way_for(batch, saves_));
  bool has_done_any = false;
  for (size_t i = 0; i < batch.steps.size(); ++i) {
    const Step& step = batch.steps[i];
    const bool bears_on_a_save =
        !is_log(step.path) && (batch.kind != Batch::Kind::other || saves_.holding(step.path) ||
                               is_key_of_a_step(save_key(step.path, false)));
    if (bears_on_a_save || !saves_.partial_keys().empty()) saves_good_until_ = {};
    if (!TRY(apply(step, staged[i]))) continue;
    TRY(note_done(step));
    if (bears_on_a_save && step.action == Action::copy && !step.change.file->is_directory())
      log::info("took in {} ({} bytes)", step.path, step.change.file->size);
    has_done_any = true;
  }
  if (batch.kind == Batch::Kind::save) {
    first_saves_.note(batch);
    has_a_new_save_ = true;
  }
  return has_done_any;
}

Result<bool> Intake::apply(const Step& step, const Staged& staged) {
  const std::string& path = step.path;
  if (step.action == Action::remove) {
    if (!changes_.known.contains(path) || TRY(copier_.remove(path))) return true;
    // The directory stays for files that were never fetched, and waits for the others.
    const auto below = changes_.known.lower_bound(path + "/");
    return below == changes_.known.end() || !is_within(below->first, path);
  }
  const PlainFile& seen = *step.change.file;
  if (step.action == Action::put_placeholder) {
    TRY(copier_.put_placeholder(path));
  } else if (staged.grows) {
    TRY(copier_.append(staged.file, seen, *staged.grows, [](uint64_t) { return Status(); }));
  } else if (staged.has_new_bytes || !seen.is_file()) {
    TRY(copier_.put(path, seen, staged.content));
  } else if (const std::optional<fs::Inode> stored = TRY(copier_.find(path))) {
    TRY(copier_.copy_attributes(path, seen, stored->id));
  }
  return true;
}

Status Intake::note_done(const Step& step) {
  if (step.action == Action::remove) {
    changes_.known.erase(step.path);
  } else {
    changes_.known[step.path] = {step.change.file,
                                 TRY(copier_.find(step.path)).value_or(fs::Inode()).content};
  }
  // The store now has its directories too, and the job may remove them before their own turn.
  for (auto above = parent_of(step.path); step.action != Action::remove && !above.empty();
       above = parent_of(above)) {
    PlainFile directory = *step.change.file;
    directory.mode = S_IFDIR;
    changes_.known.try_emplace(std::string(above), Known{directory});
  }
  changes_.problems.erase(step.path);
  Change& change = changes_.pending.at(step.path);
  if (change.last == step.change.last) {
    changes_.pending.erase(step.path);
    return {};
  }
  // A write that was still going on stays.
  const bool goes_on = change.modifications != step.change.modifications &&
                       change.writes.size() == step.change.writes.size();
  const size_t done = step.change.writes.size() - (goes_on ? 1 : 0);
  change.writes.erase(change.writes.begin(), change.writes.begin() + static_cast<ptrdiff_t>(done));
  change.first = now();
  return {};
}

}  // namespace ckptfs::mirror
