#include "ckptfs/remote/follower.h"

#include "ckptfs/base/log.h"
#include "followed_files.h"
#include "log_tail.h"
#include "remote/cache/pack_cache.h"

namespace ckptfs::remote {
namespace {

// Bounded, since the thread that applies the log may itself be waiting for the read that missed.
constexpr std::chrono::seconds kLongestWaitAfterAMiss{30};
constexpr std::chrono::milliseconds kStep{50};
constexpr std::chrono::seconds kPauseAfterDamage{10};

thread_local bool is_applying_the_log = false;

class FollowedPacks final : public PackCache {
 public:
  FollowedPacks(const Local& local, Connection& connection, std::function<Status()> on_miss)
      : PackCache(local, connection), on_miss_(std::move(on_miss)) {}

  // The caller looks for the chunk again after a miss, and by then finds where it has moved.
  Result<Bytes> get(PackId id, uint64_t offset, size_t length, Buffer& scratch) override {
    Result<Bytes> bytes = PackCache::get(id, offset, length, scratch);
    if (bytes.is(Errc::not_found)) TRY(on_miss_());
    return bytes;
  }

  Result<std::unique_ptr<store::PackWriter>> put(PackId /*id*/) override {
    return fail(Errc::read_only, "a follower only reads its bucket");
  }
  Result<std::vector<PackId>> list() override { return std::vector<PackId>(); }
  bool lists_all() const override { return false; }
  Result<uint64_t> size(PackId id) override {
    return connection().patient_bucket().size(kPackFolder + store::pack_name(id));
  }
  Status remove(PackId id) override {
    drop_cached(id);
    return {};
  }
  Result<Capacity> capacity() override { return local_files().capacity(); }
  store::PackCosts costs() const override {
    store::PackCosts costs = PackCache::costs();
    costs.evicts = true;
    return costs;
  }

 private:
  const std::function<Status()> on_miss_;
};

}  // namespace

// Each member depends only on those above it, except through callbacks.
struct Follower::Parts {
  Parts(const Local& local, kv::Engine& engine, const Options& options,
        std::unique_ptr<Connection> connection_in)
      : follows(options.start == Start::follow),
        connection(std::move(connection_in)),
        packs(local, *connection, [this] { return on_miss(); }),
        records(
            engine,
            [this](const store::ChunkPlace& at) { return packs.is_cached(at.pack, at.offset); }),
        tail(local, *connection, engine, records),
        listener{[this] {
          if (!is_frozen) writer.note_new_commits();
        }},
        task("following", options.poll_interval, [this](Progress&) {
          const Status polled = poll();
          if (follows)
            polled.is(Errc::corrupt) || polled.is(Errc::not_found) ? task.wake_in(kPauseAfterDamage)
                                                                   : task.wake();
          return Status();
        }) {}

  ~Parts() { stop(); }

  void stop() {
    connection->stop_retrying();
    connection->stop().cancel();
    task.stop();
  }

  Status read_news(bool thorough) {
    // The heartbeat first, so that the log has all that it speaks of.
    const std::optional<Beat> beat = TRY(read_beat(connection->bucket()));
    TRY(tail.catch_up(beat ? beat->segment : 0, thorough, listener));
    if (!is_frozen) writer.note_heartbeat(beat);
    return {};
  }

  Status poll() {
    bool thorough = false;
    {
      Lock lock(mutex);
      thorough = std::exchange(is_awaited, false) || !last_outcome;
      ++polls_begun;
    }
    is_applying_the_log = true;
    Status outcome = read_news(thorough);
    is_applying_the_log = false;
    Lock lock(mutex);
    if (follows && !outcome && last_outcome && !connection->stop().is_cancelled())
      log::warning("cannot follow the writer for now: {}", outcome.error().message);
    if (follows && outcome && !last_outcome) log::info("following the writer again");
    if (outcome) last_success = uptime();
    last_outcome = outcome;
    ++polls_ended;
    poll_ended.notify_all();
    return outcome;
  }

  Status catch_up(const Cancellation& cancellation) {
    Lock lock(mutex);
    is_awaited = true;
    task.wake_in({});
    for (const uint64_t wanted = polls_begun + 1; polls_ended < wanted;) {
      TRY(cancellation.keep_going());
      TRY(connection->stop().keep_going());
      poll_ended.wait_until(mutex, after(kStep));
    }
    return last_outcome;
  }

  Status on_miss() {
    if (is_applying_the_log) return {};
    const Deadline limit = after(kLongestWaitAfterAMiss);
    const Status caught_up = catch_up(Cancellation([&] { return now() > limit; }));
    if (caught_up) return {};
    return fail(Errc::unavailable,
                "a pack is gone, and the log cannot tell where its bytes are: {}",
                caught_up.is(Errc::cancelled) ? "it is slow to read" : caught_up.error().message);
  }

  const bool follows;
  bool is_frozen = false;  // Set before the task starts.
  const std::unique_ptr<Connection> connection;
  FollowedPacks packs;
  FollowedRecords records;
  WriterWatch writer;
  const std::unique_ptr<fs::Sharing> files = followed_files(writer);
  LogTail tail;
  LogTail::Listener listener;
  Mutex mutex;
  Condition poll_ended;
  bool is_awaited GUARDED_BY(mutex) = false;  // The next poll.
  uint64_t polls_begun GUARDED_BY(mutex) = 0;
  uint64_t polls_ended GUARDED_BY(mutex) = 0;
  Status last_outcome GUARDED_BY(mutex);
  Timestamp last_success GUARDED_BY(mutex) = uptime();
  BackgroundTask task;
};

Result<std::unique_ptr<Follower>> Follower::open(const Local& local, kv::Engine& engine,
                                                 const Options& options, bool is_fresh) {
  const BucketConfig config = TRY(load_config(local.disk, local.config_path));
  std::unique_ptr<Connection> connection = TRY(Connection::prepare(local.disk, config, options));
  TRY(connection->unlock());
  auto parts = std::make_unique<Parts>(local, engine, options, std::move(connection));
  TRY(parts->records.open());
  TRY(parts->tail.open());
  TRY(parts->packs.open(options.cache_size, [](PackId, bool) { return DiskCache::State::cached; }));
  // To learn whether the writer lives. What attach() loaded is good enough without it.
  if (is_fresh) (void)parts->poll();
  parts->is_frozen = !parts->follows;
  if (parts->is_frozen) parts->records.freeze_tree();
  return std::unique_ptr<Follower>(new Follower(std::move(parts)));
}

Follower::Follower(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Follower::~Follower() = default;

kv::Engine& Follower::engine() { return parts_->records; }
store::PackStore& Follower::packs() { return parts_->packs; }
kv::Coordinator& Follower::coordinator() { return parts_->writer; }
fs::Sharing& Follower::sharing() { return *parts_->files; }

void Follower::start(BeforeLoss before_loss) {
  if (parts_->follows) {
    parts_->listener.before_loss = std::move(before_loss);
    parts_->task.wake();
  }
  parts_->task.start();
}

void Follower::stop() { parts_->stop(); }

Status Follower::catch_up(const Cancellation& cancellation) {
  return parts_->catch_up(cancellation);
}

double Follower::seconds_since(Timestamp time) const { return parts_->writer.seconds_since(time); }

State Follower::state() const {
  State state = parts_->packs.state();
  Lock lock(parts_->mutex);
  state.following = {seconds_between(parts_->last_success, uptime()), parts_->writer.host()};
  if (!parts_->last_outcome)
    state.errors.push_back("cannot follow the writer: " + parts_->last_outcome.error().message);
  return state;
}

void Follower::stop_waiting() { parts_->connection->stop_retrying(); }

}  // namespace ckptfs::remote
