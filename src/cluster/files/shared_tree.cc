#include "ckptfs/cluster/shared_tree.h"

#include "announcements.h"
#include "leftovers.h"
#include "shared_locks.h"

namespace ckptfs::cluster {
namespace {

// A mount may be about to open a file that it looked up just before its removal.
constexpr double kOldOrphanSeconds = 5;

class Tree final : public SharedTree {
 public:
  Tree(SharedEngine& engine, fs::LiveFilesystem& files, bool chores, int max_lock_waiters)
      : engine_(engine),
        locks_(engine, files, max_lock_waiters),
        chores_("clean-up", engine.poll_interval(),
                [this](Progress& progress) { return do_chores(progress); }) {
    chores_.wake_in({});
    if (chores) chores_.start();
  }

  SharedLocks& locks() override { return locks_; }

  Status free_garbage(const Cancellation& cancellation) override {
    TRY(locks_.release_leftovers());
    TRY(clear_up_after_the_dead(engine_));
    return reap_orphans(engine_, 0, cancellation);
  }

 private:
  Status do_chores(const Cancellation& cancellation) {
    chores_.wake();
    const uint64_t departures = engine_.departures();
    if (std::exchange(departures_seen_, departures) == departures && now() < due_) return {};
    due_ = after(engine_.chore_interval());
    TRY(locks_.release_leftovers());
    if (!engine_.leads()) return {};
    TRY(clear_up_after_the_dead(engine_));
    return reap_orphans(engine_, kOldOrphanSeconds, cancellation);
  }

  SharedEngine& engine_;
  SharedLocks locks_;
  // Only the task uses these two.
  uint64_t departures_seen_ = 0;
  Deadline due_;
  BackgroundTask chores_;
};

}  // namespace

Result<std::unique_ptr<SharedTree>> SharedTree::over(SharedEngine& engine,
                                                     fs::LiveFilesystem& files, bool chores,
                                                     int max_lock_waiters) {
  auto tree = std::make_unique<Tree>(engine, files, chores, max_lock_waiters);
  if (!engine.has_taken_over()) return tree;
  TRY(tree->locks().recall());
  TRY(withdraw_from_closed_files(engine, engine, [&](InodeId id) { return files.is_open(id); }));
  return tree;
}

}  // namespace ckptfs::cluster
