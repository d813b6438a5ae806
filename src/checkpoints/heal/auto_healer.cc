#include "auto_healer.h"

#include <poll.h>
#include <sys/eventfd.h>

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

}  // namespace

AutoHealer::AutoHealer(const Context& context, Recorder& recorder, ActLog& log, bool heals)
    : context_(context),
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
  // The thread is busy before it takes an end, so one of the two shows.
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
    if (passed && last) passed = context_.writers.stop_watching();
    if (!passed && !last) {
      log::warning("healing is held up: {}", passed.error().message);
      stopping_.sleep(kAfterFailure);
    }
    std::array<pollfd, 2> events{{{stop_.get(), POLLIN}, {context_.writers.descriptor(), POLLIN}}};
    if (passed) ::poll(events.data(), events.size(), static_cast<int>(time_to_sleep().count()));
  }
}

milliseconds AutoHealer::time_to_sleep() const {
  // Nothing tells of other mounts, or of their writers.
  milliseconds sleep = std::min(context_.history.coordinator.poll_interval() / 2, kLongestSleep);
  for (const auto& [directory, watch] : watches_) {
    if (watch.awaited.empty())
      sleep = std::clamp(std::chrono::ceil<milliseconds>(watch.retry_at - now()), {}, sleep);
  }
  return sleep;
}

Status AutoHealer::pass() {
  Writers& writers = context_.writers;
  while (is_readable(writers.descriptor())) {
    set_busy(true);
    TRY(context_.history.live.commit_closed_files());
    unplaced_.merge(TRY(writers.record_ends()));
  }
  const kv::Coordinator& coordinator = context_.history.coordinator;
  const uint64_t departures = coordinator.departures();
  if (departures_seen_ != departures && (!departures_seen_ || coordinator.leads())) {
    set_busy(true);
    unplaced_.merge(TRY(writers.take_over_orphans()));
    departures_seen_ = departures;
  }
  TRY(watch(unplaced_));
  unplaced_.clear();

  std::set<WriterId> dealt_with;
  for (auto next = watches_.begin(); next != watches_.end();) {
    auto& [directory, watch] = *next;
    Result<bool> done = false;
    if (TRY(is_due(watch))) done = heal(directory, watch);
    if (!done && !done.is(Errc::busy) && !done.is(Errc::not_found))
      log::warning("auto-heal failed: {}", done.error().message);
    // It would fail in the same way again.
    const bool hopeless =
        done.is(Errc::corrupt) || done.is(Errc::invalid) || done.is(Errc::not_directory);
    if (!done.value_or(hopeless)) {
      ++next;
      continue;
    }
    dealt_with.merge(watch.failed);
    next = watches_.erase(next);
  }
  for (const auto& [directory, watch] : watches_) {
    for (const WriterId id : watch.failed) dealt_with.erase(id);
  }
  for (const WriterId id : dealt_with) TRY(writers.dismiss(id));
  return writers.record_survivors();
}

Status AutoHealer::watch(const Writers::Failures& failures) {
  const history::Reading reading(context_.history);
  std::map<InodeId, InodeId> runs;
  for (const auto& [id, writer] : failures) {
    bool watched = false;
    for (const InodeId directory : heals_ ? writer.directories : std::vector<InodeId>()) {
      if (!runs.contains(directory)) {
        uint64_t listed = 0;
        const auto place = enclosing_checkpoint(context_, directory, listed);
        if (place.is(Errc::not_found) || place.is(Errc::corrupt)) continue;
        runs[directory] = TRY(place).value_or(fs::Place{directory}).directory;
      }
      Watch& watch = watches_[runs[directory]];
      watch = {.failed = std::move(watch.failed)};
      watch.failed.insert(id);
      watched = true;
    }
    if (!watched) TRY(context_.writers.dismiss(id));
  }
  return {};
}

Result<bool> AutoHealer::is_due(const Watch& watch) {
  for (const WriterId id : watch.awaited) {
    if (!TRY(context_.writers.find(id)).lives()) return true;
  }
  return watch.awaited.empty() && now() >= watch.retry_at;
}

Result<bool> AutoHealer::heal(InodeId directory, Watch& watch) {
  set_busy(true);
  watch.awaited.clear();
  watch.retry_at = after(watch.retry_after);
  watch.retry_after = std::min(2 * watch.retry_after, kLongestSleep);
  const history::Reading reading(context_.history);
  if (!TRY(history::Ancestry(context_.history.engine).is_live(directory))) return true;
  const history::Access root;
  Healer healer{context_, recorder_, root, {.unasked = true, .failed = watch.failed}, {kNewestFew}};
  const Entry entry = TRY(history::live_entry(context_.history.engine, directory));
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
    // One is enough: all have to be gone.
    if (!one->living_writers.empty()) watch.awaited.insert(*one->living_writers.begin());
    done =
        done && one->living_writers.empty() && !one->any_file([](auto& file) { return file.open; });
  }
  return done;
}

}  // namespace ckptfs::checkpoints
