#include "changes.h"

#include <algorithm>

#include "ckptfs/conventions/names.h"
#include "save_names.h"

namespace ckptfs::mirror {
namespace {

using Kind = Notification::Kind;
using std::chrono::seconds;

constexpr seconds kScanInterval{10};
constexpr seconds kScanIntervalUnwatched{1};
// Scans take at most this share of a core.
constexpr int kScanShare = 50;
// One large write() gives no notice until it returns.
constexpr seconds kLongestWrite{3};

bool is_part_of_a_save(const std::string& path) {
  return !is_log(path) && (is_named_for_tensors(path) || is_temporary(path));
}

}  // namespace

bool Change::failed_within(Deadline::duration time) const {
  if (has_writer_that(JobWriter::End::success)) return false;
  if (has_writer_that(JobWriter::End::failure)) return writer->ended < last + time;
  return job_failed && *job_failed < last + time;
}

void Changes::note_problem(const std::string& path, const Error& error) {
  if (problems.insert_or_assign(path, error).second) tell_(not_stored(path, error.message));
}

std::string Changes::not_stored(const std::string& path, std::string_view cause) const {
  return fmt::format("{} is not in the store: {}", tree_.full(path), cause);
}

Change& Changes::touch(const std::string& path) {
  Change& change = pending.try_emplace(path, Change{.first = now()}).first->second;
  change.last = now();
  return change;
}

Change& Changes::note_write(const std::string& path) {
  Change& change = touch(path);
  const bool goes_on = std::exchange(change.is_being_written, true);
  if (change.writes.empty() || (!goes_on && change.writes.size() < Change::kMaxWrites))
    change.writes.push_back({++writes_, change.last});
  change.writes.back().ended = change.last;
  if (!goes_on) {
    change.writer = nullptr;
    change.was_truncated = false;
  }
  ++change.modifications;
  change.judged.reset();
  if (change.has_tensors || is_part_of_a_save(path)) {
    last_save_ = change.last;
    lately_written_.insert(path);
  }
  return change;
}

void Changes::add_unseen(std::vector<PlainTree::Entry> files) {
  std::ranges::stable_sort(files, {}, [](const auto& one) { return one.second.modified; });
  for (const auto& [path, file] : files) note_write(path);
}

void Changes::note_stored_move(const std::string& from, const std::string& to) {
  const auto moved = [&](const std::string& path) {
    return is_within(path, from) ? to + path.substr(from.size()) : path;
  };
  cleared.erase(from);
  for (const std::string& path : std::exchange(unfetched, {})) {
    if (!is_within(path, to)) unfetched.insert(moved(path));
  }
  for (const auto& [path, then] : std::exchange(known, {})) {
    if (!is_within(path, to)) known[moved(path)] = then;
  }
  std::erase_if(pending, [&](const auto& one) {
    const auto& [path, change] = one;
    if (is_within(path, from)) return change.was_looked_at && !change.file;
    const auto then = known.find(path);
    return is_within(path, to) && then != known.end() && then->second.file && change.file &&
           change.file->is_unwritten_since(*then->second.file);
  });
  next_scan_ = {};
}

void Changes::watch(const std::string& directory) {
  const Status watched = notifications_.watch(directory);
  if (watched || !std::exchange(watches_all_, false)) return;
  tell_(watched.error().message + ", so saves are found by scanning, a little later");
  next_scan_ = {};
}

Timestamp Changes::scan_below(const std::string& directory) {
  Timestamp newest;
  std::set<std::string> present;
  std::vector<PlainTree::Entry> unseen;
  std::vector<std::string> unlisted;
  const auto visit = [&](const PlainTree::Entry& entry) {
    const auto& [path, file] = entry;
    newest = std::max(newest, file.changed);
    if (file.is_special()) return;
    present.insert(path);
    if (file.is_directory()) watch(path);
    if (pending.contains(path)) return;
    problems.erase(path);
    const auto then = known.find(path);
    if (then == known.end() || !then->second.file || !file.is_unwritten_since(*then->second.file)) {
      unseen.push_back(entry);
    } else if (file.mode != then->second.file->mode) {
      touch(path);
    }
  };
  watch(directory);
  tree_.walk(directory, visit, [&](const std::string& path, const Error& error) {
    unlisted.push_back(path);
    if (problems.emplace(path + "/", error).second) tell_(error.message);
  });
  std::erase_if(problems, [&](const auto& one) {
    const std::string_view path = parent_of(one.first);
    return one.first.ends_with('/') && is_within(path, directory) &&
           std::ranges::count(unlisted, path) == 0;
  });
  add_unseen(std::move(unseen));
  const std::string prefix = directory.empty() ? "" : directory + "/";
  for (auto next = known.lower_bound(prefix);
       next != known.end() && next->first.starts_with(prefix); ++next) {
    if (!present.contains(next->first) && !pending.contains(next->first)) touch(next->first);
  }
  return newest;
}

bool Changes::note_root() {
  const std::optional<PlainFile> root = tree_.look("").value_or(std::nullopt);
  if (!root) return false;
  const std::optional<PlainFile> before = std::exchange(root_, root);
  if (!before || before->identity == root->identity) return false;
  cleared.emplace();
  return true;
}

Timestamp Changes::scan() {
  const Deadline start = now();
  read_notifications();
  note_root();
  const Timestamp newest = scan_below("");
  read_notifications();
  next_scan_ = after(std::max<Deadline::duration>(
      watches_all_ ? kScanInterval : kScanIntervalUnwatched, kScanShare * (now() - start)));
  return newest;
}

void Changes::scan_if_due() {
  if (note_root() || now() >= next_scan_) scan();
}

void Changes::note(const Notification& notification) {
  const std::string& path = notification.path;
  if (notification.kind == Kind::lost) {
    next_scan_ = {};
  } else if (notification.kind == Kind::directory_removed ||
             notification.kind == Kind::directory_moved) {
    if (notification.kind == Kind::directory_moved && !unfetched.empty())
      moves.emplace_back(path, "");
    const auto below = unfetched.lower_bound(path + "/");
    if (below != unfetched.end() && is_within(*below, path)) cleared.insert(path);
  } else if (notification.is_directory) {
    if (!moves.empty() && moves.back() == std::pair(notification.source, std::string()))
      moves.back().second = path;
    touch(path);
    scan_below(path);
  } else if (notification.kind == Kind::written) {
    Change& change = note_write(path);
    change.is_open = true;
    if (change.has_tensors || is_part_of_a_save(path)) being_saved_.insert(path);
  } else if (notification.kind == Kind::touched) {
    touch(path);
  } else {
    Change& change = notification.kind == Kind::moved_in ? note_write(path) : touch(path);
    if (const auto before = pending.find(notification.source); before != pending.end())
      change.writer = before->second.writer;
    change.is_being_written = false;
    change.is_open = false;
    being_saved_.erase(path);
  }
}

void Changes::look_at_open_files() {
  std::erase_if(lately_written_, [&](const std::string& path) {
    const auto change = pending.find(path);
    return change == pending.end() || !change->second.is_being_written ||
           now() > change->second.last + kLongestWrite;
  });
  std::map<std::string, JobWriters::WriterPtr> files;
  for (const std::string& path : lately_written_) {
    Change& change = pending.at(path);
    if (!change.writer) files[tree_.full(path)];
    const auto then = known.find(path);
    if (change.was_truncated || then == known.end() || !then->second.file) continue;
    const std::optional<PlainFile> file = tree_.look(path).value_or(std::nullopt);
    change.was_truncated = file && file->size < then->second.file->size;
  }
  if (files.empty()) return;
  writers_.find(files);
  for (const std::string& path : lately_written_) {
    const auto file = files.find(tree_.full(path));
    if (file != files.end()) pending.at(path).writer = file->second;
  }
}

void Changes::read_notifications() {
  for (const Notification& notification : notifications_.take()) note(notification);
  writers_.note_ends();
  look_at_open_files();
  if (now() > last_save_ + kLongestWrite) being_saved_.clear();
}

bool Changes::is_saving() const { return !being_saved_.empty() || now() < last_save_ + kQuiet; }

Status Changes::look_at(const std::string& path, Change& change, bool at_the_end) {
  std::optional<PlainFile> file = TRY(tree_.look(path));
  if (file && file->is_special()) file.reset();
  const auto then = known.find(path);
  const std::optional<PlainFile> before = change.was_looked_at  ? change.file
                                          : then != known.end() ? then->second.file
                                                                : std::nullopt;
  const bool differs = file && !(before && file->is_unwritten_since(*before));
  if (differs) {
    // A mapping, or another machine, writes without notice.
    if (change.writes.empty()) note_write(path);
    if (change.was_looked_at) change.last = now();
    change.judged.reset();
  }
  change.was_looked_at = true;
  change.file = file;
  if (!file || !file->is_file()) {
    change.is_open = false;
    change.is_being_written = false;
    being_saved_.erase(path);
    return {};
  }
  const bool is_settled = change.judged && !change.is_open;
  if (is_settled || is_log(path) || (!at_the_end && now() < change.last + kQuiet)) return {};
  const Descriptor opened = TRY(tree_.open(path));
  // A hard link and a truncation give no close, and one writer's close says nothing of another's.
  const Lease lease = try_lease(opened);
  leases_work_ = leases_work_ || lease == Lease::granted;
  if (lease != Lease::unknown && leases_work_) change.is_open = lease == Lease::refused;
  if (!change.is_open) change.is_being_written = false;
  if (!change.judged) change.judged = TRY(judge(opened, name_of(path)));
  change.has_tensors = change.has_tensors || change.judged->holds_tensors;
  return {};
}

void Changes::look(bool at_the_end) {
  for (auto next = pending.begin(); next != pending.end();) {
    auto& [path, change] = *next;
    const Status looked = look_at(path, change, at_the_end);
    if (!looked) change.not_before = after(kQuiet);
    if (!looked && !looked.is(Errc::not_found)) note_problem(path, looked.error());
    const auto then = known.find(path);
    const bool is_known = then != known.end();
    const bool is_as_known = is_known && change.file && then->second.file &&
                             change.writes.empty() && change.file->mode == then->second.file->mode;
    const bool came_and_went =
        !is_known && !change.file && change.was_looked_at &&
        (is_temporary(path) || !(change.has_tensors || is_named_as_a_member(path)));
    if (looked && !change.file) problems.erase(path);
    next = looked && (is_as_known || came_and_went) ? pending.erase(next) : std::next(next);
  }
  read_notifications();  // Whatever the look has seen is to be in the history of writes too.
}

}  // namespace ckptfs::mirror
