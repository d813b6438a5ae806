#include "auto_healer.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <utility>

#include "ckptfs/base/cancellation.h"
#include "ckptfs/base/thread_pool.h"
#include "healer.h"

namespace ckptfs::checkpoints {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kLongestSleep{30000};
constexpr milliseconds kAfterFailure{1000};

bool is_readable(int descriptor, milliseconds patience = {}) {
  pollfd ready{.fd = descriptor, .events = POLLIN};
  return ::poll(&ready, 1, static_cast<int>(patience.count())) > 0;
}

void keep_first_failure(Status& outcome, Status next) {
  if (outcome.has_value()) outcome = std::move(next);
}

}  // namespace

AutoHealer::AutoHealer(const Context& context, kv::Coordinator& coordinator, SaveRecorder& recorder,
                       AutoHealLog& log, bool heals)
    : context_(context),
      coordinator_(coordinator),
      recorder_(recorder),
      log_(log),
      heals_(heals),
      stop_(::eventfd(0, EFD_CLOEXEC)),
      thread_(start_thread("ckptfs-heal", [this] { run(); })) {}

AutoHealer::~AutoHealer() {
  stopping_.cancel();
  ::eventfd_write(stop_.get(), 1);
  thread_.join();
}

bool AutoHealer::wait() {
  const Deadline limit = after(kLongestWait);
  Lock lock(mutex_);
  // The thread sets busy_ before it consumes an exit, so checking both cannot miss one.
  for (bool waited = false;; waited = true) {
    if (!busy_ && !is_readable(context_.writers.descriptor()))
      return waited || now() < healed_at_ + kLongestWait;
    if (stopping_.is_cancelled() || !idle_.wait_until(mutex_, limit)) return true;
  }
}

void AutoHealer::set_busy(bool busy) {
  Lock lock(mutex_);
  busy_ = busy;
  if (!busy) idle_.notify_all();
}

void AutoHealer::run() {
  const Cancellation::Scope unless_stopping(stopping_);
  for (bool last = false; !last;) {
    last = stopping_.is_cancelled();
    Status passed = pass();
    set_busy(false);
    // Even after a failure, or the next mount would treat the running writers as failed.
    if (last) keep_first_failure(passed, context_.writers.stop_watching());
    if (!passed && !last) log::warning("healing is held up: {}", passed.error().message);

    // After a failure an exit may still be pending, which would make the poll spin.
    if (!passed && is_readable(context_.writers.descriptor())) stopping_.sleep(kAfterFailure);
    const milliseconds sleep = passed ? time_to_sleep() : std::min(time_to_sleep(), kAfterFailure);
    std::array<pollfd, 2> events{{{stop_.get(), POLLIN}, {context_.writers.descriptor(), POLLIN}}};
    ::poll(events.data(), events.size(), static_cast<int>(sleep.count()));
  }
}

milliseconds AutoHealer::time_to_sleep() const {
  // Poll: no event announces changes in other mounts or their writers.
  milliseconds sleep = std::min(coordinator_.poll_interval() / 2, kLongestSleep);
  for (const auto& [directory, watch] : watches_) {
    if (watch.awaited.empty())
      sleep = std::clamp(std::chrono::ceil<milliseconds>(watch.retry_at - now()), {}, sleep);
  }
  return sleep;
}

Status AutoHealer::pass() {
  Status outcome = take_failures();
  keep_first_failure(outcome, place_failures());
  heal_watched();
  keep_first_failure(outcome, dismiss_finished());
  keep_first_failure(outcome, context_.writers.record_survivors());
  return outcome;
}

Status AutoHealer::take_failures() {
  Writers& writers = context_.writers;
  while (is_readable(writers.descriptor())) {
    set_busy(true);
    TRY(context_.live.commit_closed_files());
    unplaced_.merge(TRY(writers.record_ends()));
  }

  const uint64_t departures = coordinator_.departures();
  if (departures_seen_ != departures && (!departures_seen_ || coordinator_.leads())) {
    set_busy(true);
    Writers::Orphans orphans = TRY(writers.take_over_orphans());
    unplaced_.merge(orphans.failures);
    TRY(std::move(orphans.all_read));
    departures_seen_ = departures;
  }
  return {};
}

Status AutoHealer::place_failures() {
  Status outcome;
  std::map<InodeId, InodeId> runs;
  for (auto next = unplaced_.begin(); next != unplaced_.end();) {
    Status placed = place(next->first, next->second, runs);
    if (placed) to_dismiss_.insert(next->first);
    next = placed ? unplaced_.erase(next) : std::next(next);
    keep_first_failure(outcome, std::move(placed));
  }
  return outcome;
}

// Adds a watch on the run of each directory that the writer changed. Directories that need a retry
// stay in `writer.directories`. `runs` caches each directory's run.
Status AutoHealer::place(WriterId id, Writer& writer, std::map<InodeId, InodeId>& runs) {
  if (!heals_) return {};
  Status outcome;
  for (const InodeId directory : std::exchange(writer.directories, {})) {
    if (!runs.contains(directory)) {
      uint64_t listed = 0;
      const auto found = enclosing_checkpoint(context_, directory, listed);
      if (found.is(Errc::not_found) || found.is(Errc::corrupt)) continue;
      if (!found) {
        writer.directories.push_back(directory);
        outcome = Failure(found.error());
        continue;
      }
      runs[directory] = found->value_or(fs::Place{directory}).directory;
    }
    Watch& watch = watches_[runs[directory]];
    watch = {.failed = std::move(watch.failed)};  // Due at once.
    watch.failed.insert(id);
  }
  return outcome;
}

void AutoHealer::heal_watched() {
  for (auto next = watches_.begin(); next != watches_.end();) {
    auto& [directory, watch] = *next;
    const Result<bool> done = is_due(watch) ? heal(directory, watch) : false;
    if (!done && !done.is(Errc::busy) && !done.is(Errc::not_found))
      log::warning("auto-heal failed: {}", done.error().message);
    // Retrying cannot fix these errors.
    const bool hopeless =
        done.is(Errc::corrupt) || done.is(Errc::invalid) || done.is(Errc::not_directory);
    next = done.value_or(hopeless) ? watches_.erase(next) : std::next(next);
  }
}

Status AutoHealer::dismiss_finished() {
  std::set<WriterId> finished = to_dismiss_;
  for (const auto& [directory, watch] : watches_) {
    for (const WriterId id : watch.failed) finished.erase(id);
  }
  Status outcome;
  for (const WriterId id : finished) {
    Status dismissed = context_.writers.dismiss(id);
    if (dismissed || dismissed.is(Errc::corrupt)) to_dismiss_.erase(id);
    keep_first_failure(outcome, std::move(dismissed));
  }
  return outcome;
}

bool AutoHealer::is_due(const Watch& watch) {
  for (const WriterId id : watch.awaited) {
    // If the record cannot be read, healing fails too, and is tried again after a pause.
    if (!context_.writers.find(id).value_or(Writer()).lives()) return true;
  }
  return watch.awaited.empty() && now() >= watch.retry_at;
}

Result<bool> AutoHealer::heal(InodeId directory, Watch& watch) {
  set_busy(true);
  watch.awaited.clear();
  watch.retry_at = after(watch.retry_after);
  watch.retry_after = std::min(2 * watch.retry_after, kLongestSleep);
  if (!TRY(history::Ancestry(context_.engine).is_live(directory))) return true;
  const history::Access root;
  Healer healer{context_, recorder_, root, {.unasked = true, .failed = watch.failed}, {kNewestFew}};
  const Entry entry = TRY(history::live_entry(context_.engine, directory));
  const Survey now = TRY(survey(context_, entry, root, healer.scope));
  for (const Healing& healing : TRY(healer.heal(entry, now))) {
    {
      Lock lock(mutex_);
      healed_at_ = ckptfs::now();
    }

    log_.add(directory, describe(healing.action), healing.path,
             fmt::format("{}; healing {}", healing.reason, healer.number));
  }
  bool done = true;
  for (const Checkpoint* one : now.checkpoints()) {
    if (!one->a_writer_failed) continue;
    // Waiting for one writer is enough, since healing needs all of them gone.
    if (!one->living_writers.empty()) watch.awaited.insert(*one->living_writers.begin());
    done =
        done && one->living_writers.empty() && !one->any_file([](auto& file) { return file.open; });
  }
  return done;
}

}  // namespace ckptfs::checkpoints
