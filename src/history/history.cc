#include "ckptfs/base/background_task.h"
#include "ckptfs/base/log.h"
#include "ckptfs/base/thread_pool.h"
#include "ckptfs/history/nodes.h"
#include "history/versions/retention.h"
#include "history/versions/settling.h"
#include "history/view/versioned_filesystem.h"

namespace ckptfs::history {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kTick{200};

class Recorder final : public fs::Observer {
 public:
  explicit Recorder(std::function<Timestamp()> clock) : clock_(std::move(clock)) {}

  // Its snapshots pass to its parent at once. The rest goes when the journal gets to it.
  Status directory_removed(kv::Transaction& transaction, const fs::Inode& directory) override {
    for (const Kept& snapshot : TRY(list_kept(transaction, kv::Table::snapshot, directory.id))) {
      Kept moved = snapshot;
      moved.directory = directory.place.directory;
      moved.path = join_path(directory.place.name, snapshot.path);
      // Whoever could not list and enter this directory must not find the snapshot now.
      fs::Inode& root = moved.root.inode;
      const auto gives = [&](mode_t bits) { return (directory.mode & bits) == bits; };
      const bool open_to_all = gives(S_IROTH | S_IXOTH | S_IRGRP | S_IXGRP);
      const bool open_to_group = gives(S_IRGRP | S_IXGRP) && directory.gid == root.gid;
      if (!open_to_all)
        root.mode &= ~static_cast<mode_t>(open_to_group ? S_IRWXO : S_IRWXO | S_IRWXG);
      TRY(add_kept(transaction, moved));
      TRY(drop_kept(transaction, snapshot));
    }
    return fs::note_change(transaction, {directory.id, ""}, fs::ChangeKind::ordinary);
  }

  Status put_back(kv::Transaction& transaction, const fs::Inode& torn) override {
    if (torn.names == 0) return {};
    const InodeId directory = torn.place.directory;
    Head head = TRY(load_head(transaction, directory));
    const Kept kept{.table = kv::Table::interrupted,
                    .directory = directory,
                    .number = ++head.last_interrupted,
                    .time = clock_(),
                    .reason = Reason::killed,
                    .root = {torn}};
    set_review(transaction, directory, head, kReviewAtOnce);
    save_head(transaction, directory, head);
    return add_kept(transaction, kept);
  }

 private:
  const std::function<Timestamp()> clock_;
};

// Returns the time until the next.
Result<milliseconds> run_reviews(Parts& parts) {
  Ancestry ancestry(parts.engine);
  const auto now = static_cast<uint64_t>(parts.settings.clock().seconds);
  const auto reviews = TRY(next_reviews(parts.engine, 4096));
  for (const auto& [time, directory] : reviews) {
    if (time > now) break;
    // A removed directory has no policy, and nothing left to protect.
    const bool removed = !TRY(ancestry.is_live(directory));
    TRY(review(parts, directory, TRY(ancestry.policy(directory)), removed, false));
  }
  const auto next = TRY(next_reviews(parts.engine, 1));
  if (next.empty()) return kNever;
  // The wall clock may jump, or the machine sleep.
  return milliseconds(1000 *
                      std::min<uint64_t>(next[0].first - std::min(next[0].first, now), 3600));
}

// Heads hold on to deleted files until their directories settle. This lets go of those.
Status refresh_heads(Parts& parts, bool without_versions) {
  Cut wanted;
  Ancestry ancestry(parts.engine);
  for (InodeId id : TRY(changed_below(parts.engine, fs::kRoot))) {
    const bool kept = TRY(ancestry.is_live(id)) && !TRY(ancestry.policy(id)).keeps_nothing();
    if (without_versions || !kept) wanted.heads_only.insert(id);
  }
  if (without_versions) wanted.heads_only.insert(fs::kRoot);
  return cut(parts, wanted);
}

// Garbage first, then the oldest versions, then what healing set aside, and last what only heads
// hold.
Result<bool> give_up_something(Parts& parts) {
  TRY(refresh_heads(parts, false));
  bool released = TRY(has_unused_nodes(parts.engine));
  if (!released) released = TRY(evict_oldest(parts, {kv::Table::version, kv::Table::interrupted}));
  if (!released) released = TRY(evict_oldest(parts, {kv::Table::set_aside}));
  if (!released) {
    TRY(refresh_heads(parts, true));
    released = TRY(has_unused_nodes(parts.engine));
  }
  // A command that is reading trees holds up their freeing, but not a write for ever.
  for (const Deadline limit = after(std::chrono::seconds(30));
       !TRY(free_unused_trees(parts, Cancellation::of_this_thread()));) {
    if (now() > limit) return false;
    std::this_thread::sleep_for(milliseconds(20));
  }
  return released;
}

}  // namespace

std::unique_ptr<fs::Observer> make_observer(const Settings& settings) {
  return std::make_unique<Recorder>(settings.clock);
}

struct History::Background {
  std::unique_ptr<fs::Filesystem> filesystem;
  BackgroundTask task;
  Deadline freeing_due;
};

History::History(const Backing& backing, const Settings& settings)
    : parts_(std::make_unique<Parts>(backing, settings, [this] { wake(); })),
      background_(new Background{make_versioned_filesystem(*parts_),
                                 {"history", kTick, [this](Progress& progress) -> Status {
                                    background_->task.wake_in(std::max(TRY(tick(progress)), kTick));
                                    return {};
                                  }}}) {}

History::~History() = default;

void History::start() {
  if (!parts_->settings.background) return;
  if (parts_->settings.deltas) parts_->pairing.start();
  wake();
  background_->task.start();
}

void History::stop() {
  parts_->pairing.stop();
  if (!background_->task.stop()) return;
  const auto last_cut = [&]() -> Status {
    if (!TRY(parts_->coordinator.is_alone())) return {};
    TRY(cut(*parts_, {TRY(changed_below(parts_->engine, fs::kRoot)), {}, Reason::unmount}));
    TRY(run_reviews(*parts_));
    return {};
  };
  if (const Status done = last_cut(); !done)
    log::warning("no last version: {}", done.error().message);
}

void History::wake() { background_->task.wake(); }

bool History::release_something() {
  const Result<bool> released = give_up_something(*parts_);
  if (!released) log::warning("cannot drop versions: {}", released.error().message);
  return released.value_or(false);
}

fs::Filesystem& History::filesystem() { return *background_->filesystem; }

Result<milliseconds> History::tick(const Cancellation& cancellation) {
  const milliseconds next_poll = parts_->coordinator.poll_interval();
  if (!parts_->coordinator.leads()) return next_poll;
  const bool more_to_settle = TRY(cut_settled(*parts_));
  const milliseconds next_review = TRY(run_reviews(*parts_));
  bool all_freed = true;
  if (now() >= background_->freeing_due) {
    background_->freeing_due = after(parts_->settings.freeing_interval);
    all_freed = TRY(free_unused_trees(*parts_, cancellation));
  }
  return std::min(next_poll, more_to_settle || !all_freed ? kTick : next_review);
}

Result<uint64_t> History::finish_deltas(Progress& progress) {
  return parts_->settings.deltas ? parts_->pairing.finish(progress) : 0;
}

Result<size_t> History::unpaired_files() {
  constexpr size_t kMostCounted = 1000;
  return TRY(oldest_unpaired(parts_->engine, kMostCounted)).size();
}

Status History::free_garbage(const Cancellation& cancellation) {
  TRY(refresh_heads(*parts_, false));
  TRY(run_reviews(*parts_));
  TRY(free_unused_trees(*parts_, cancellation));
  return {};
}

}  // namespace ckptfs::history
