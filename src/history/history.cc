#include "ckptfs/history/history.h"

#include "ckptfs/base/log.h"
#include "ckptfs/base/thread_pool.h"
#include "ckptfs/history/pins.h"
#include "history/versions/retention.h"
#include "history/versions/settling.h"
#include "history/view/versioned_filesystem.h"

namespace ckptfs::history {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kTick{200};
constexpr std::chrono::seconds kLongestWaitForPins{30};

class VersionObserver final : public fs::Observer {
 public:
  explicit VersionObserver(WallClock clock) : clock_(std::move(clock)) {}

  // Moves the snapshots to the parent now. Other history is dropped when the journal is processed.
  Status directory_removed(kv::Transaction& transaction, const fs::Inode& directory) override {
    for (const VersionRecord& snapshot :
         TRY(list_records(transaction, kv::Table::snapshot, directory.id))) {
      VersionRecord moved = snapshot;
      moved.directory = directory.place.directory;
      moved.path = join_path(directory.place.name, snapshot.path);
      // Whoever could not list and enter this directory must not find the snapshot now.
      fs::Inode& root = moved.root.inode;
      const auto gives = [&](mode_t bits) { return (directory.mode & bits) == bits; };
      const bool open_to_all = gives(S_IROTH | S_IXOTH | S_IRGRP | S_IXGRP);
      const bool open_to_group = gives(S_IRGRP | S_IXGRP) && directory.gid == root.gid;
      if (!open_to_all)
        root.mode &= ~static_cast<mode_t>(open_to_group ? S_IRWXO : S_IRWXO | S_IRWXG);
      TRY(add_record(transaction, moved));
      TRY(drop_record(transaction, snapshot));
    }
    return fs::note_change(transaction, {directory.id, ""}, fs::ChangeKind::ordinary);
  }

  Status put_back(kv::Transaction& transaction, const fs::Inode& torn) override {
    if (torn.names == 0) return {};
    const InodeId directory = torn.place.directory;
    Head head = TRY(load_head(transaction, directory));
    const VersionRecord record{.table = kv::Table::interrupted,
                               .directory = directory,
                               .number = ++head.last_interrupted,
                               .time = clock_(),
                               .reason = Reason::killed,
                               .root = {torn}};
    set_expiry(transaction, directory, head, kExpiryDueNow);
    save_head(transaction, directory, head);
    return add_record(transaction, record);
  }

 private:
  const WallClock clock_;
};

}  // namespace

std::unique_ptr<fs::Observer> make_observer(const Settings& settings) {
  return std::make_unique<VersionObserver>(settings.clock);
}

History::History(const Backing& backing, Settings settings, const FilePolicy& files,
                 Listener& listener)
    : backing_(backing),
      settings_(std::move(settings)),
      files_(files),
      pins_(std::make_unique<TreePins>(backing.engine, backing.coordinator)),
      versioner_(std::make_unique<Versioner>(backing.engine, backing.live, files, listener,
                                             settings_.clock)),
      triggers_(std::make_unique<VersionTriggers>(backing.engine, backing.live, *versioner_, files,
                                                  settings_.clock)),
      expiry_(std::make_unique<Expiry>(backing.engine, listener, settings_.clock)),
      views_(std::make_unique<Views>(backing.engine)),
      filesystem_(make_versioned_filesystem(backing.live, backing.engine, backing.store, *views_,
                                            *triggers_, listener)),
      task_("history", kTick, [this](Progress& progress) -> Status {
        // Also if the tick fails: in a shared store, no commit wakes the task.
        task_.wake_in(std::max(backing_.coordinator.poll_interval(), kTick));
        task_.wake_in(std::max(TRY(tick(progress)), kTick));
        return {};
      }) {}

History::~History() = default;

void History::start() {
  if (!settings_.background) return;
  wake();
  task_.start();
}

void History::stop() {
  if (!task_.stop()) return;
  const auto make_last_versions = [&]() -> Status {
    if (!TRY(backing_.coordinator.is_alone())) return {};
    TRY(versioner_->make({TRY(changed_below(backing_.engine, fs::kRoot)), {}, Reason::unmount}));
    TRY(expiry_->expire_due());
    return {};
  };
  if (const Status done = make_last_versions(); !done)
    log::warning("no last version: {}", done.error().message);
}

void History::wake() { task_.wake(); }

// Garbage first, then the oldest versions, then what healing set aside, and last what only heads
// hold.
Result<bool> History::try_to_release() {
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

  bool evicted = TRY(expiry_->evict_oldest({kv::Table::version, kv::Table::interrupted}));
  if (!evicted) evicted = TRY(expiry_->evict_oldest({kv::Table::set_aside}));
  if (!evicted) TRY(versioner_->refresh_all_heads());
  freed = TRY(free_trees());
  return evicted || freed.any || begins_to_wait(freed);
}

bool History::release_something() {
  const Result<bool> released = try_to_release();
  if (!released) log::warning("cannot drop versions: {}", released.error().message);
  return released.value_or(false);
}

fs::Filesystem& History::filesystem() { return *filesystem_; }

Result<milliseconds> History::tick(const Cancellation& cancellation) {
  const milliseconds next_poll = backing_.coordinator.poll_interval();
  if (!backing_.coordinator.leads()) return next_poll;
  const bool more_to_settle = TRY(triggers_->version_settled());
  const milliseconds next_expiry = TRY(expiry_->expire_due());
  bool more_to_free = false;
  if (now() >= freeing_due_) {
    freeing_due_ = after(settings_.freeing_interval);
    more_to_free = TRY(pins_->free_unused(cancellation)).left_some;
  }
  return std::min(next_poll, more_to_settle || more_to_free ? kTick : next_expiry);
}

Status History::free_garbage(const Cancellation& cancellation) {
  TRY(versioner_->refresh_unversioned_heads());
  TRY(expiry_->expire_due());
  TRY(pins_->free_unused(cancellation));
  return {};
}

}  // namespace ckptfs::history
