#include "scanner.h"

#include <ranges>

#include "checkpoints/commands/runs.h"
#include "ckptfs/fs/changes.h"
#include "ckptfs/history/ancestry.h"

namespace ckptfs::checkpoints {
namespace {

// A series is cut to this many saves. The oldest of them only serve to judge the others.
constexpr size_t kNewestSaves = 2 * kNewestFew;
constexpr size_t kJudgedAgainst = kNewestFew - 1;
// A directory with no more subdirectories than this has all of its runs scanned each time.
constexpr size_t kFewRuns = 8;
constexpr size_t kMaxChangedDirectories = 1024;

// The directories with changes that history has yet to take in.
struct Journal {
  bool is_whole = true;
  std::set<InodeId> at_or_above_a_change;
  std::set<InodeId> at_or_above_tensors;
};

Result<Journal> read_journal(kv::Reader& reader) {
  const auto changed = TRY(fs::changed_directories(reader, kMaxChangedDirectories));
  Journal journal{changed.size() < kMaxChangedDirectories};
  history::Ancestry ancestry(reader);
  for (const fs::ChangedDirectory& directory : changed) {
    for (const InodeId id : TRY(ancestry.chain(directory.id))) {
      journal.at_or_above_a_change.insert(id);
      if (directory.has_new_tensors) journal.at_or_above_tensors.insert(id);
    }
  }
  return journal;
}

bool is_long(const Series& series) { return series.checkpoints.size() >= kNewestSaves; }

// How many saves at the start of a series are too old for a survey of the newest to judge.
size_t old_saves_in(const Series& series) {
  return is_long(series) ? series.checkpoints.size() - (kNewestSaves - kJudgedAgainst) : 0;
}

bool names_an_old_save(const Survey& survey, const std::string& name) {
  const std::string final = conventions::final_of(name);
  return std::ranges::any_of(survey.series, [&](const Series& series) {
    if (!is_long(series)) return false;
    const Checkpoint& oldest = series.checkpoints[old_saves_in(series)];
    const conventions::Numbering its = oldest.directory ? conventions::numbering_of_directory(final)
                                                        : conventions::numbering_of(final);
    return its.order < oldest.numbering.order && !its.order.empty() &&
           (!oldest.directory || its.series == oldest.numbering.series);
  });
}

// Visits from index `begin` on. Returns the index of the first that is busy, if any.
Result<std::optional<size_t>> visit_series(const Series& series, size_t begin,
                                           const Entry& directory, const std::string& path,
                                           const Scanner::Visit& visit) {
  std::optional<size_t> first_busy;
  Timestamp highest;
  bool is_first = !series.last_save;
  for (size_t i = begin; i < series.checkpoints.size(); ++i) {
    const Checkpoint& one = series.checkpoints[i];
    if (one.removed) continue;
    // Names that are overwritten in turn say nothing of the order.
    if (!one.is_overwritten()) highest = std::max(highest, one.written());
    const Timestamp rank = one.is_overwritten() ? one.written() : highest;
    if (TRY(visit({one, directory, path, false, is_first && begin == 0, rank})) && !first_busy)
      first_busy = i;
    is_first = is_first && one.state != State::complete;
  }
  return first_busy;
}

}  // namespace

struct Scanner::Pass {
  const Visit& visit;
  bool all = false;
  const history::Path* target = nullptr;
  std::optional<Journal> journal;  // Read when it is first needed.
};

Status Scanner::scan_all(const Visit& visit) {
  {
    Lock lock(mutex_);
    long_runs_.clear();
    idle_heads_.clear();
  }
  Pass pass{visit, true};
  return scan(pass);
}

Status Scanner::scan_changes(const Visit& visit) {
  Pass pass{visit};
  return scan(pass);
}

Status Scanner::scan_towards(const history::Path& target, const Visit& visit) {
  Pass pass{visit, false, &target};
  return history::is_at_or_below(target, path_) ? scan(pass) : Status();
}

Result<std::optional<Timestamp>> Scanner::time_of_removed(const std::string& path) const {
  kv::Reader& reader = context_.engine;
  history::Path rest =
      TRY(history::split_path(history::join_path(history::path_text(path_), path)));
  Entry above = TRY(history::live_entry(reader, fs::kRoot));
  for (; rest.size() > 1; rest.erase(rest.begin())) {
    std::optional<Entry> next = TRY(history::child_of(reader, above, rest[0]));
    if (!next || !next->is_directory()) break;
    if (!access_.require(next->inode, X_OK, "")) return std::nullopt;
    above = std::move(*next);
  }
  if (!access_.require_readable(reader, above, "")) return std::nullopt;
  auto versions = TRY(history::list_records(reader, kv::Table::version, above.inode.id));
  for (history::VersionRecord& version : versions | std::views::reverse) {
    const history::TreePin pin = TRY(context_.pins.pin(version));
    const auto entry =
        pin ? TRY(history::entry_at(reader, version.root, history::path_text(rest))) : std::nullopt;
    if (!entry || !TRY(access_.may_see(reader, *entry))) continue;
    if (!entry->is_directory()) return File("", *entry).written();
    // Its mtime may be that of its removal, and its tensors may have been dropped.
    Timestamp written = entry->inode.origin.begun;
    TRY(history::for_each_child(reader, *entry, [&](Entry child) {
      if (may_hold_tensors(child.inode))
        written = std::max(written, File("", std::move(child)).written());
    }));
    return written;
  }
  return std::nullopt;
}

// Goes by name each time, so that a directory that is removed and made again is still watched.
Status Scanner::scan(Pass& pass) {
  kv::Reader& reader = context_.engine;
  std::optional<Entry> parent;
  std::optional<Entry> directory = TRY(history::live_entry(reader, fs::kRoot));
  Status reachable;
  for (size_t i = 0; i < path_.size() && directory && directory->is_directory(); ++i) {
    if (directory->inode.id == opened_) reachable = {};
    if (reachable) reachable = access_.require(directory->inode, X_OK, "a directory above");
    parent = std::move(directory);
    directory = TRY(history::child_of(reader, *parent, path_[i]));
  }
  if (!directory) return {};
  if (directory->inode.id != opened_) TRY(reachable);
  if (!directory->is_directory())
    return fail(Errc::not_directory, "that is a file; name its directory");
  TRY(access_.require_readable(reader, *directory, ""));

  std::optional<Survey> itself;
  if (!is_a_long_run(*directory)) itself = TRY(survey_itself(context_, *directory, access_));
  if (!itself || !parent) {
    TRY(scan_directory(pass, *directory, "", 0));
    return {};
  }
  const bool with_series = access_.require_readable(reader, *parent, "").has_value();
  if (with_series) itself = TRY(survey(context_, *parent, access_, {kNewestFew, path_.back()}));
  for (const Checkpoint* one : itself->checkpoints()) {
    if (!one->removed && (!with_series || one->name == path_.back()))
      TRY(pass.visit({*one, *parent, "", true, !one->recognised, one->written()}));
  }
  return {};
}

// Returns whether anything in or below the directory is busy.
Result<bool> Scanner::scan_directory(Pass& pass, const Entry& directory, const std::string& path,
                                     size_t depth) {
  kv::Reader& reader = context_.engine;
  const size_t level = path_.size() + depth;
  std::vector<Entry> runs;
  bool busy = false;
  if (pass.target != nullptr && level + 1 < pass.target->size()) {
    std::optional<Entry> next = TRY(history::child_of(reader, directory, (*pass.target)[level]));
    if (next && next->is_directory()) runs.push_back(std::move(*next));
  } else {
    busy = TRY(scan_saves(pass, directory, path, runs));
    if (pass.target != nullptr) return busy;
  }
  const bool may_go_idle = directory.inode.subdirectories > kFewRuns && pass.target == nullptr;
  for (const Entry& run : runs) {
    if (depth == kMaxRunDepth || run.inode.entries == 0 ||
        !access_.require_readable(reader, run, ""))
      continue;
    const TreeId head = may_go_idle ? TRY(head_if_quiet(pass, run.inode.id)) : TreeId();
    Result<bool> scanned =
        scan_directory(pass, run, history::join_path(path, run.name()), depth + 1);
    const bool is_busy = scanned.is(Errc::not_found) || TRY(std::move(scanned));
    busy = busy || is_busy;
    Lock lock(mutex_);
    idle_heads_.erase(run.inode.id);
    if (head && !is_busy) idle_heads_[run.inode.id] = head;
  }
  return busy;
}

// A change is in the journal until it is in the heads above it, so an equal head shows no change.
Result<TreeId> Scanner::head_if_quiet(Pass& pass, InodeId directory) const {
  if (!pass.journal) pass.journal = TRY(read_journal(context_.engine));
  if (!pass.journal->is_whole || pass.journal->at_or_above_a_change.contains(directory))
    return TreeId();
  return TRY(history::load_head(context_.engine, directory)).tree.id;
}

// Saves listing it only to learn again that it is no checkpoint itself.
bool Scanner::is_a_long_run(const Entry& directory) {
  constexpr uint64_t kManyEntries = 128;
  Lock lock(mutex_);
  return directory.inode.subdirectories > kManyEntries && long_runs_.contains(directory.inode.id);
}

bool Scanner::is_idle(Pass& pass, const Entry& run) {
  TreeId then;
  {
    Lock lock(mutex_);
    if (const auto idle = idle_heads_.find(run.inode.id); idle != idle_heads_.end())
      then = idle->second;
  }
  return then && head_if_quiet(pass, run.inode.id) == then;
}

Result<bool> Scanner::scan_saves(Pass& pass, const Entry& directory, const std::string& path,
                                 std::vector<Entry>& other_directories) {
  const InodeId id = directory.inode.id;
  std::optional<LongRun> before;
  {
    Lock lock(mutex_);
    if (const auto known = long_runs_.find(id); known != long_runs_.end()) before = known->second;
  }
  // Listed before the survey, so that what comes between the two counts as new the next time.
  LongRun now;
  std::vector<std::string> changed;
  if (directory.inode.entries >= kNewestSaves)
    changed = TRY(changed_children(pass, id, before.value_or(LongRun()), now));
  const bool only_newest = before && !before->old_save_is_busy && !pass.all;
  const auto ignores = [&](const Entry& run) { return is_idle(pass, run); };
  Survey found = TRY(
      survey(context_, directory, access_, {only_newest ? kNewestSaves : SIZE_MAX, "", ignores}));
  if (found.partial &&
      std::ranges::any_of(changed, [&](auto& name) { return names_an_old_save(found, name); }))
    found = TRY(survey(context_, directory, access_, {.ignores = ignores}));

  bool busy = false;
  for (const Series& series : found.series) {
    const size_t old = old_saves_in(series);
    const std::optional<size_t> first_busy =
        TRY(visit_series(series, found.partial ? old : 0, directory, path, pass.visit));
    busy = busy || first_busy;
    // The next save makes one more of them old.
    now.old_save_is_busy =
        now.old_save_is_busy || (first_busy && is_long(series) && *first_busy <= old);
  }
  other_directories = std::move(found.other_directories);
  Lock lock(mutex_);
  if (std::ranges::any_of(found.series, is_long)) {
    long_runs_[id] = std::move(now);
  } else {
    long_runs_.erase(id);
  }
  return busy;
}

// The names that are new, or may have new tensors. Reads no inode.
Result<std::vector<std::string>> Scanner::changed_children(Pass& pass, InodeId directory,
                                                           const LongRun& before, LongRun& now) {
  constexpr size_t kBatch = 4096;
  kv::Reader& reader = context_.engine;
  if (!pass.journal) pass.journal = TRY(read_journal(reader));
  std::vector<std::string> written;
  if (const auto own = TRY(fs::find_changed_directory(reader, directory));
      own && own->has_new_tensors)
    written = TRY(fs::changed_names(reader, *own));
  std::vector<std::string> changed;
  for (uint64_t cookie = 0, count = kBatch; count == kBatch;) {
    const auto batch = TRY(fs::list_entries(reader, directory, cookie, kBatch));
    count = batch.size();
    for (const fs::DirectoryEntry& child : batch) {
      cookie = child.cookie;
      now.children.push_back(child.id);
      if (before.children.empty()) continue;
      if (!std::ranges::binary_search(before.children, child.id) ||
          (S_ISDIR(child.type) ? pass.journal->at_or_above_tensors.contains(child.id)
                               : std::ranges::binary_search(written, child.name)))
        changed.push_back(child.name);
    }
  }
  std::ranges::sort(now.children);
  return changed;
}

}  // namespace ckptfs::checkpoints
