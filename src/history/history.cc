#include "ckptfs/history/history.h"

#include "ckptfs/base/log.h"
#include "ckptfs/base/thread_pool.h"
#include "ckptfs/history/pins.h"
#include "history/retention/budget.h"
#include "history/retention/evictor.h"
#include "history/retention/expiry.h"
#include "history/retention/yielding_bytes.h"
#include "history/versions/settling.h"
#include "history/view/versioned_filesystem.h"

namespace ckptfs::history {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kTick{200};
constexpr std::chrono::seconds kLongestWaitForPins{30};

constexpr std::chrono::minutes kBudgetInterval{10};

}  // namespace

History::History(const Backing& backing, Settings settings, const FilePolicy& files,
                 Listener& listener)
    : backing_(backing),
      settings_(std::move(settings)),
      files_(files),
      clock_(std::make_unique<Clock>(settings_.clock, settings_.uptime)),
      pins_(std::make_unique<TreePins>(backing.engine, backing.coordinator)),
      versioner_(
          std::make_unique<Versioner>(backing.engine, backing.live, files, listener, *clock_)),
      triggers_(std::make_unique<VersionTriggers>(backing.engine, backing.live, *versioner_, files,
                                                  settings_.clock)),
      thinner_(std::make_unique<Thinner>(backing.engine, *pins_, files, listener)),
      trash_(std::make_unique<Trash>(backing.engine, *pins_, *thinner_, files, listener, *clock_)),
      expiry_(std::make_unique<Expiry>(backing.engine, *trash_, *thinner_, listener, *clock_)),
      budget_(std::make_unique<Budget>(backing, *pins_, *trash_, *thinner_, *clock_)),
      evictor_(
          std::make_unique<Evictor>(backing, *pins_, *versioner_, *trash_, *thinner_, *clock_)),
      yielding_bytes_(std::make_unique<YieldingBytes>(backing, *pins_)),
      holds_(std::make_unique<Holds>(backing.store, *settings_.handover)),
      views_(std::make_unique<Views>(backing.engine, *holds_, *settings_.processes,
                                     *settings_.handover)),
      filesystem_(make_versioned_filesystem(backing, *views_, *triggers_, *yielding_bytes_,
                                            listener, settings_.freezes)),
      task_("history", kTick,
            [this](Progress& progress) -> Status {
              // Also if the tick fails: in a shared store, no commit wakes the task.
              task_.wake_in(std::max(backing_.coordinator.poll_interval(), kTick));
              task_.wake_in(std::max(TRY(tick(progress)), kTick));
              return {};
            }),
      space_task_("retention", kTick, [this](Progress& progress) -> Status {
        space_task_.wake_in(TRY(keep_space(progress)));
        return {};
      }) {}

History::~History() = default;

void History::start() {
  yielding_bytes_->start();
  if (!settings_.background) return;
  wake();
  task_.start();
  space_task_.wake();
  space_task_.start();
}

void History::stop() {
  yielding_bytes_->stop();
  space_task_.stop();
  if (!task_.stop()) return;
  const auto make_last_versions = [&]() -> Status {
    if (!TRY(backing_.coordinator.is_alone())) return {};
    TRY(versioner_->make({TRY(changed_below(backing_.engine, fs::kRoot)), {}, Reason::unmount}));
    TRY(trash_->sort_everywhere());
    TRY(expiry_->expire_due(Expiry::Occasion::routine));
    return {};
  };
  if (const Status done = make_last_versions(); !done)
    log::warning("no last version: {}", done.error().message);
}

void History::wake() { task_.wake(); }

// Garbage goes first.
Result<bool> History::try_to_make_room(uint64_t missing_bytes) {
  const auto free_trees = [&] { return pins_->free_unused(Cancellation::of_this_thread()); };
  // Pinned garbage may be all that is needed, so it is waited for before anything more is dropped.
  // A reader that outlasts the wait is not waited for again at once.
  const auto begins_to_wait = [&](const TreePins::Freed& freed) {
    if (!freed.left_some || now() < pins_awaited_until_ + kLongestWaitForPins) return false;
    pins_awaited_until_ = after(kLongestWaitForPins);
    return true;
  };
  TRY(versioner_->refresh_unversioned_heads());
  TreePins::Freed freed = TRY(free_trees());
  begins_to_wait(freed);
  while (freed.left_some && !freed.any && now() < pins_awaited_until_) {
    std::this_thread::sleep_for(kTick / 2);
    freed = TRY(free_trees());
  }
  if (!freed.left_some) pins_awaited_until_ = Deadline::min();
  if (freed.any || freed.all_pinned) return freed.any;

  const bool evicted = TRY(evictor_->evict_for_write(missing_bytes));
  freed = TRY(free_trees());
  return evicted || freed.any || begins_to_wait(freed);
}

bool History::make_room(uint64_t missing_bytes) {
  const Result<bool> released = try_to_make_room(missing_bytes);
  if (!released) log::warning("cannot make history give way: {}", released.error().message);
  return released.value_or(false);
}

uint64_t History::evictions() const { return evictor_->evictions(); }

fs::Filesystem& History::filesystem() { return *filesystem_; }

Result<milliseconds> History::tick(const Cancellation& cancellation) {
  Lock lock(ticking_);
  const milliseconds next_poll = backing_.coordinator.poll_interval();
  if (!backing_.coordinator.leads()) return next_poll;
  const bool more_to_settle = TRY(triggers_->version_settled());
  const Expiry::Outcome expiry = TRY(expiry_->expire_due(Expiry::Occasion::routine));
  if (expiry.any_was_due) {
    has_changed_ = true;
    space_task_.wake();
  }
  bool more_to_free = false;
  if (now() >= freeing_due_) {
    freeing_due_ = after(settings_.freeing_interval);
    more_to_free = TRY(pins_->free_unused(cancellation)).left_some;
  }
  return std::min(next_poll, more_to_settle || more_to_free ? kTick : expiry.next);
}

Result<milliseconds> History::keep_space(Progress& progress) {
  if (!backing_.coordinator.leads()) return backing_.coordinator.chore_interval();
  Lock lock(keeping_space_);
  if (has_changed_.exchange(false) || now() >= budget_due_) {
    budget_due_ = after(kBudgetInterval);
    if (TRY(budget_->enforce(/*on_request=*/false, progress))) {
      has_changed_ = true;
      space_task_.wake();
    }
  }
  return evictor_->keep_floor(progress);
}

Status History::free_garbage(const Cancellation& cancellation) {
  TRY(versioner_->refresh_unversioned_heads());
  TRY(expiry_->expire_due(Expiry::Occasion::request));
  Progress progress([&] { return cancellation.is_cancelled(); });
  while (TRY(budget_->enforce(/*on_request=*/true, progress))) {
  }
  // Background work may have pinned what has just been dropped.
  Lock no_eviction(keeping_space_);
  Lock no_tick(ticking_);
  TRY(pins_->free_unused(cancellation));
  return {};
}

}  // namespace ckptfs::history
