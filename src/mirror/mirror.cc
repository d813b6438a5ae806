#include "ckptfs/mirror/mirror.h"

#include <filesystem>
#include <thread>

#include "ckptfs/base/background_task.h"
#include "fetch.h"
#include "intake.h"
#include "mirror/rules/rounds.h"
#include "save_names.h"
#include "visit.h"

namespace ckptfs::mirror {
namespace {

using End = JobWriter::End;
using Author = checkpoints::Checkpoints::Author;

constexpr std::chrono::milliseconds kTick{50};
// Reading gives way to a save for at most this long in all, and then has as long to itself.
constexpr std::chrono::seconds kLongestYield{10};

// Whether the store has had something else there since the file was written.
bool is_outdated(const PlainFile& file, const std::optional<fs::Inode>& stored, const Save* save) {
  if (stored) return !stored->unfinished && file.modified <= stored->changed;
  return is_sound(save) && !file.is_directory() &&
         std::ranges::all_of(save->files, [&](const Save::File& other) {
           return !other.has_tensors || other.modified > file.modified;
         });
}

}  // namespace

class Mirror::State {
 public:
  State(volume::Volume& volume, std::string directory, Tell tell)
      : volume_(volume),
        tell_(std::move(tell)),
        tree_(std::move(directory)),
        copier_(volume, tree_, ""),
        changes_(tree_, tell_),
        intake_(volume, tree_, changes_, progress, tell_, [this] { yield_to_saves(); }),
        task_("intake", kTick, [this](Progress&) { return tick(); }) {}

  Result<uint64_t> take_in_leftovers() {
    claim_ = TRY(tree_.claim());
    volume_.live().before_listing();  // For auto-heal, after a job that was lost with its machine.
    const Visit visit = last_visit(volume_.folder().path(), tree_);
    const StoredSaves saves = TRY(StoredSaves::of(volume_.checkpoints()));
    std::vector<PlainTree::Entry> unseen;
    for (const auto& [path, file] : list_all()) {
      const std::optional<fs::Inode> stored = TRY(copier_.find(path));
      const Result<bool> same = stored ? copier_.is_same(path, file, *stored) : false;
      if (file.is_link()) tell_if_it_leads_out(path);
      if (same.is(Errc::denied)) continue;  // The first scan tells of it.
      if (TRY(same)) {
        changes_.known[path] = {file, stored->content};
      } else if (is_new(path, visit) && !is_outdated(file, stored, saves.holding(path))) {
        unseen.emplace_back(path, file);
      }
    }
    if (!unseen.empty()) TRY(take_in(unseen, visit, saves));
    const auto count = static_cast<uint64_t>(std::ranges::count_if(unseen, [&](const auto& one) {
      return !one.second.is_directory() && !changes_.pending.contains(one.first);
    }));
    changes_.pending.clear();
    TRY(end_visit(false));
    return count;
  }

  Status fetch() {
    std::vector<std::string> files;
    std::vector<std::string> directories;
    for (const auto& [path, file] : found_) {
      const std::optional<fs::Inode> stored = TRY(copier_.find(path));
      const auto then = changes_.known.find(path);
      const bool is_current = stored && then != changes_.known.end() &&
                              (stored->mode & S_IFMT) == (file.mode & S_IFMT) &&
                              (file.is_link() ? TRY(copier_.is_same(path, file, *stored))
                                              : stored->content == then->second.content);
      if (is_current || !TRY(may_be_moved(path, file))) continue;
      (file.is_directory() ? directories : files).push_back(path);
      changes_.known.erase(path);
    }
    if (const std::optional<std::string> folder = TRY(set_aside(tree_, files, directories))) {
      tell_(fmt::format(
          "moved {}{} to {}: it is of a failed save, or the store has replaced or removed it",
          files.front(), files.size() == 1 ? "" : fmt::format(" and {} more", files.size() - 1),
          *folder));
    }
    found_.clear();
    return mirror::fetch(volume_, tree_, changes_, tell_, progress);
  }

  Status start() {
    TRY(end_visit(true));
    mark_failure(tree_, true);
    TRY(volume_.checkpoints().write_as(Author::job));
    changes_.scan();
    is_running_ = true;
    task_.wake();
    task_.start();
    return {};
  }

  Status finish(Ending ending) {
    const Deadline ended = now();
    is_running_ = false;
    {
      Lock after_the_tick(ticking_);
    }
    task_.stop();
    const Timestamp started = std::exchange(seen_until_, changes_.scan());
    const End writers = changes_.end_of_last_writers();
    const bool job_succeeded = ending == Ending::success
                                   ? writers != End::failure
                                   : ending == Ending::failure && writers == End::success;
    for (auto& [path, change] : changes_.pending) {
      if (!job_succeeded) change.job_failed = ended;
    }
    const Status taken = intake_.take_all(job_succeeded ? Stage::succeeded : Stage::failed);
    volume_.checkpoints().end_job(job_succeeded);
    TRY(taken);
    TRY(intake_.review_last_saves());
    Status whole = check_that_all_is_stored(job_succeeded, started);
    if (!whole && !job_succeeded) return whole;
    // The next run tries again, but would not know that a writer had failed.
    const auto was_cut = [](const auto& one) { return one.second.has_writer_that(End::failure); };
    if (!whole && std::ranges::none_of(changes_.pending, was_cut)) seen_until_ = started;
    if (job_succeeded) mark_failure(tree_, false);
    Status ended_visit = end_visit(false);
    return whole ? ended_visit : whole;
  }

  Progress progress;
  std::atomic<uint64_t> saves_seen = 0;
  std::atomic<bool> has_open_tensors = false;

 private:
  Status take_in(const std::vector<PlainTree::Entry>& unseen, const Visit& visit,
                 const StoredSaves& saves) {
    const auto replacing = std::ranges::find_if(unseen, [&](const auto& one) {
      const Save::File* const stored = saves.file_at(one.first);
      return stored != nullptr && stored->has_tensors && is_sound(saves.holding(one.first));
    });
    const bool replaces = replacing != unseen.end();
    // A copy of an old file has a new time too, and nothing is known of this directory.
    if (replaces && !visit.job_is_running && visit.seen_until == Timestamp()) {
      TRY(keep_in_snapshot(volume_, tree_.full(replacing->first) + " is newer than the store's",
                           tell_));
    }
    changes_.add_unseen(unseen);
    TRY(volume_.checkpoints().write_as(visit.job_is_running ? Author::job : Author::copier));
    TRY(intake_.take_all(visit.job_is_running ? Stage::abandoned : Stage::found));
    volume_.checkpoints().end_job(/*succeeded=*/false);
    if (replaces && !changes_.pending.contains(replacing->first))
      tell_(fmt::format("{} has replaced the store's checkpoint", tree_.full(replacing->first)));
    // The job would be resumed from an older save.
    for (const auto& [path, error] : changes_.problems) {
      if (error.code != Errc::denied && is_named_for_tensors(path))
        return lacking(path, error.message);
    }
    return {};
  }

  void tell_if_it_leads_out(const std::string& path) const {
    std::error_code problem;
    const std::string target = std::filesystem::canonical(tree_.full(path), problem);
    if (std::filesystem::is_directory(target, problem) && !is_within(target, tree_.full("")))
      tell_(fmt::format("{} leads to {}, and what is saved there is not stored", tree_.full(path),
                        target));
  }

  Failure lacking(const std::string& path, std::string_view cause) const {
    return fail(Errc::io, "{}", changes_.not_stored(path, cause));
  }

  Status check_that_all_is_stored(bool job_succeeded, Timestamp started) const {
    if (!TRY(tree_.look("")))
      return fail(Errc::not_found, "{} has gone; if it was moved, use ckptfs import",
                  tree_.full(""));
    for (const auto& [path, error] : changes_.problems) {
      // What this user could not read before the job is not the job's.
      const std::optional<PlainFile> file = tree_.look(path).value_or(std::nullopt);
      if (error.code != Errc::denied || !file || file->changed > started)
        return lacking(path, error.message);
    }
    std::vector<std::string> left;
    for (const auto& [path, change] : changes_.pending) {
      if (change.file && Item{path, change}.has_tensors()) left.push_back(path);
    }
    if (left.empty()) return {};
    const std::string others =
        left.size() == 1
            ? ""
            : fmt::format("; the same goes for {}{}", left[1],
                          left.size() > 2 ? fmt::format(" and {} more", left.size() - 2) : "");
    if (job_succeeded)
      return lacking(left[0],
                     "its save is torn, or keeps changing; the store has the one before" + others);
    tell_(changes_.not_stored(
        left[0], "its save looks cut short, so the store keeps the one before" + others));
    return {};
  }

  const std::map<std::string, PlainFile>& list_all() {
    tree_.walk(
        "",
        [&](const PlainTree::Entry& entry) {
          seen_until_ = std::max(seen_until_, entry.second.changed);
          if (!entry.second.is_special()) found_.insert(entry);
        },
        [](const std::string&, const Error&) {});
    return found_;
  }

  // A file keeps its ctime when its directory is moved here.
  bool is_new(std::string_view path, const Visit& visit) const {
    for (; !path.empty(); path = parent_of(path)) {
      if (found_.at(std::string(path)).changed > visit.seen_until) return true;
    }
    return false;
  }

  // Not what could not be compared or taken in, nor what is in use, such as the job's own output.
  Result<bool> may_be_moved(const std::string& path, const PlainFile& file) {
    const Result<std::optional<PlainFile>> now = tree_.look(path);
    if (!now || !*now || !(*now)->is_unwritten_since(file) || changes_.problems.contains(path))
      return false;
    if (!file.is_file()) return true;
    const Result<Descriptor> opened = tree_.open(path);
    if (!opened || try_lease(*opened) != Lease::refused) return opened.has_value();
    if (is_named_for_tensors(path) && grants_leases(tree_))
      return fail(Errc::busy, "{} is being written; is an earlier job still running?",
                  tree_.full(path));
    return !is_log(path);
  }

  // What the visit says has been seen must be durable first.
  Status end_visit(bool job_is_running) {
    TRY(volume_.live().sync());
    const Timestamp until = changes_.problems.empty() ? seen_until_ : Timestamp();
    return save_visit(volume_.folder().path(), tree_, {until, job_is_running});
  }

  void listen() {
    changes_.read_notifications();
    if (std::exchange(last_save_, changes_.last_save()) != changes_.last_save()) ++saves_seen;
    // So that deltas and uploads give way too, as they do on a mount.
    if (changes_.is_saving()) volume_.load().note_packing(LoadGauge::kStep);
  }

  void yield_to_saves() {
    for (listen(); is_running_ && changes_.is_saving() && now() >= busy_until_; listen()) {
      std::this_thread::sleep_for(kTick);
      yielded_ += kTick;
      if (yielded_ < kLongestYield) continue;
      busy_until_ = after(kLongestYield);
      yielded_ = {};
    }
  }

  Status tick() {
    Lock lock(ticking_);
    if (!is_running_) return {};
    task_.wake();
    listen();
    changes_.scan_if_due();
    yielded_ = {};
    Status taken = intake_.take_due();
    has_open_tensors = std::ranges::any_of(changes_.pending, [](const auto& one) {
      return one.second.is_open && Item{one.first, one.second}.has_tensors();
    });
    TRY(taken);
    return pass_on_success();
  }

  // The store knows the job as one writer, and would blame a later failure on this save.
  Status pass_on_success() {
    const auto is_of_a_save = [](const auto& one) {
      return is_named_as_a_member(one.first) || one.second.has_tensors;
    };
    if (changes_.end_of_last_writers() != End::success || passed_on_ == changes_.last_save() ||
        std::ranges::any_of(changes_.pending, is_of_a_save))
      return {};
    passed_on_ = changes_.last_save();
    volume_.checkpoints().end_job(/*succeeded=*/true);
    return volume_.checkpoints().write_as(Author::job);
  }

  volume::Volume& volume_;
  const Tell tell_;
  const PlainTree tree_;
  Descriptor claim_;
  Copier copier_;
  Changes changes_;
  Intake intake_;
  std::map<std::string, PlainFile> found_;  // What the directory held before the job.
  Timestamp seen_until_;
  Deadline last_save_;
  Deadline passed_on_;
  Deadline::duration yielded_{};
  Deadline busy_until_;
  std::atomic<bool> is_running_ = false;
  Mutex ticking_;
  BackgroundTask task_;
};

Mirror::Mirror(volume::Volume& volume, std::string directory, Tell tell)
    : state_(std::make_unique<State>(volume, std::move(directory), std::move(tell))) {}

Mirror::~Mirror() = default;

Result<uint64_t> Mirror::take_in_leftovers() { return state_->take_in_leftovers(); }
Status Mirror::fetch() { return state_->fetch(); }
Status Mirror::start() { return state_->start(); }
Status Mirror::finish(Ending ending) { return state_->finish(ending); }
uint64_t Mirror::saves_seen() const { return state_->saves_seen; }
bool Mirror::has_open_tensors() const { return state_->has_open_tensors; }
Progress& Mirror::progress() { return state_->progress; }

}  // namespace ckptfs::mirror
