#include "ckptfs/remote/replica.h"

#include <random>
#include <set>

#include "ckptfs/base/log.h"
#include "ckptfs/base/units.h"
#include "ckptfs/kv/tables.h"
#include "ckptfs/store/packs.h"
#include "ckptfs/store/rebuild.h"
#include "heartbeat.h"
#include "staged_packs.h"
#include "strays.h"

namespace ckptfs::remote {
namespace {

constexpr std::chrono::milliseconds kStep{5};
// Removals and metadata snapshots can be left to the next opening, so closing waits little.
constexpr std::chrono::seconds kTidyingTime{10};

}  // namespace

// Each member depends only on those above it, except through the outbox's callbacks.
struct Replica::Parts {
  Parts(const Local& local, kv::Engine& engine, const Options& options,
        std::unique_ptr<Connection> connection_in)
      : health(local.health),
        uploads(options.uploads),
        connection(std::move(connection_in)),
        retries(*connection, health),
        outbox(
            engine, [this](PackId id) { return cache.disk_cache().hash_of(store::pack_name(id)); },
            [this](const Commit& commit) { note(commit); }),
        cache(local, *connection, [this] { return outbox.bytes(); }),
        uploader(cache, outbox, local.load, *connection, retries),
        snapshotter(outbox, *connection, retries, options.segments_per_snapshot),
        shipper(outbox, uploader, snapshotter, *connection, retries, options.linger),
        heartbeat(outbox, shipper, *connection, health, options.beat_interval) {}

  ~Parts() {
    connection->stop_retrying();
    connection->stop().cancel();
  }

  void note(const Commit& commit) {
    for (const NewPack& pack : commit.new_packs) {
      if (opening) left_over.emplace(pack.id, pack.hash);
      if (!opening && uploads) uploader.upload(pack, /*may_be_there=*/false);
    }
    {
      Lock lock(mutex);
      if (freed_packs) freed_packs->insert(commit.freed_packs.begin(), commit.freed_packs.end());
    }
    shipper.wake();
  }

  Status open_cache(uint64_t capacity) {
    TRY(store::check_not_rolled_back(outbox, TRY(cache.local_files().list())));
    return cache.open(capacity, [this](PackId id, bool is_piece) -> Result<DiskCache::State> {
      if (!is_piece && left_over.contains(id)) return DiskCache::State::held;
      const bool recorded = TRY(outbox.get(key_of(kv::Table::pack, id))).has_value();
      return recorded ? DiskCache::State::cached : DiskCache::State::absent;
    });
  }

  // Copies of one folder would otherwise give different packs the same name, and fence each other.
  Result<PackId> skip_some_pack_ids() {
    const uint64_t count = std::random_device()() % (1 << 24);
    PackId first;
    TRY(outbox.transact([&](kv::Transaction& transaction) -> Status {
      first = TRY(store::skip_pack_ids(transaction, count));
      return {};
    }));
    return first;
  }

  Status start_uploading() {
    Status welcome = connection->verify();
    if (welcome) welcome = shipper.check_not_fenced(/*thorough=*/true);
    if (!welcome.is(Errc::unavailable)) TRY(welcome);
    if (!welcome) log::warning("saves stay on this machine for now: {}", welcome.error().message);
    const PackId first_usable = TRY(skip_some_pack_ids());
    for (const auto& [id, hash] : left_over) uploader.upload({id, hash}, /*may_be_there=*/true);
    shipper.start();
    sweeper.submit([this, first_usable] {
      const auto is_being_removed = [this](PackId id) {
        Lock lock(mutex);
        return freed_packs->contains(id);
      };
      retries.retry_housekeeping([&] {
        return set_strays_aside(connection->bucket(), outbox, first_usable, is_being_removed);
      });
      Lock lock(mutex);
      freed_packs.reset();
    });
    return {};
  }

  uint64_t backlog_bytes() {
    const uint64_t held = cache.disk_cache().held_bytes();
    return held - std::min(held, uploader.held_uploaded_bytes()) + outbox.bytes();
  }

  // An outage ends the wait only once nothing has been uploaded for `patience`.
  Status wait(Progress& progress, std::optional<std::chrono::seconds> patience) {
    const Deadline start = now();
    const uint64_t last = TRY(outbox.last_commit());
    uploader.hurry();
    shipper.hurry_up_to(last);
    const std::atomic<uint64_t>& sent = connection->traffic().sent_bytes;
    const uint64_t sent_before = sent;
    progress.total_bytes = backlog_bytes();
    for (Deadline moved = start; shipper.finished_commit() < last;
         std::this_thread::sleep_for(kStep)) {
      TRY(health.check());
      TRY(progress.keep_going());
      const uint64_t done = sent - sent_before;
      if (progress.done_bytes.exchange(done) != done) moved = now();
      if (done > progress.total_bytes) progress.total_bytes = done;
      const std::optional<RetryLoop::LastError> last_error = retries.last_error();
      if (!last_error || !last_error->holds_up_commits || last_error->seen < start) continue;
      if (last_error->error.code != Errc::unavailable || (patience && now() > moved + *patience)) {
        return Failure(last_error->error);
      }
    }
    return {};
  }

  Health& health;
  const bool uploads;
  bool opening = true;
  std::map<PackId, uint64_t> left_over;  // Not yet shipped at opening, with their hashes.
  std::atomic<bool> leave_uploads = false;
  Mutex mutex;
  // From the opening until the bucket has been searched for strays.
  std::optional<std::set<PackId>> freed_packs GUARDED_BY(mutex) = std::set<PackId>();
  const std::unique_ptr<Connection> connection;
  RetryLoop retries;
  Outbox outbox;
  StagedPacks cache;
  Uploader uploader;
  MetadataSnapshotter snapshotter;
  Shipper shipper;
  Heartbeat heartbeat;
  ThreadPool sweeper{"ckptfs-strays", 1};
};

Result<std::unique_ptr<Replica>> Replica::open(const Local& local, kv::Engine& engine,
                                               const Options& options) {
  const BucketConfig config = TRY(load_config(local.disk, local.config_path));
  std::unique_ptr<Connection> connection = TRY(Connection::prepare(local.disk, config, options));
  TRY(connection->unlock());
  auto parts = std::make_unique<Parts>(local, engine, options, std::move(connection));
  TRY(parts->outbox.open());
  TRY(parts->open_cache(options.cache_size));
  parts->opening = false;
  if (options.uploads) TRY(parts->start_uploading());
  parts->left_over.clear();
  return std::unique_ptr<Replica>(new Replica(std::move(parts)));
}

Replica::Replica(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Replica::~Replica() = default;

kv::Engine& Replica::engine() { return parts_->outbox; }

store::PackStore& Replica::packs() { return parts_->cache; }

void Replica::start_heartbeat(std::string host, std::string purpose, std::function<double()> lag) {
  parts_->heartbeat.start(std::move(host), std::move(purpose), std::move(lag));
}

void Replica::stop_asking_for_lag() { parts_->heartbeat.stop_asking_for_lag(); }

State Replica::state() const {
  State state = parts_->cache.state();
  state.backlog_bytes = parts_->backlog_bytes();
  Outbox& outbox = parts_->outbox;
  if (const auto oldest = outbox.commit(outbox.shipped().commit + 1).value_or(std::nullopt)) {
    const Result<Commit> commit = decode_commit(*oldest);
    if (commit) state.backlog_seconds = std::max(0.0, seconds_between(commit->time, wall_time()));
  }
  state.mended_packs = parts_->uploader.mended_packs();
  if (const auto last_error = parts_->retries.last_error()) {
    const bool may_pass =
        last_error->error.code == Errc::unavailable &&
        std::chrono::duration<double>(state.backlog_seconds) < parts_->connection->patience();
    state.uploads_are_stuck = last_error->holds_up_commits && !may_pass;
    const char* const what = last_error->holds_up_commits ? "uploads are" : "tidying the bucket is";
    state.errors.push_back(fmt::format("{} held up: {}", what, last_error->error.message));
  }
  return state;
}

kv::UploadPosition Replica::upload_position(const std::vector<std::string>& keys) const {
  return parts_->outbox.position_of(keys);
}

Status Replica::wait_for_uploads(Progress& progress, bool gives_up) {
  const std::optional patience = parts_->connection->patience();
  if (parts_->uploads) return parts_->wait(progress, gives_up ? patience : std::nullopt);
  return fail(Errc::read_only, "a read-only mount uploads nothing; mount it without -o ro");
}

Status Replica::finish_uploads() {
  if (parts_->leave_uploads) parts_->heartbeat.end();
  if (!parts_->uploads || parts_->leave_uploads) return {};
  Progress progress;
  if (const Status waited = parts_->wait(progress, parts_->connection->patience()); !waited) {
    return fail(waited.error().code,
                "{} is durable here but not uploaded, until the next mount: {}",
                format_size(parts_->backlog_bytes()), waited.error().message);
  }
  const Deadline deadline = after(parts_->retries.last_error() ? kStep : kTidyingTime);
  parts_->uploader.wait_for_removals(deadline);
  parts_->snapshotter.wait_until_idle(deadline);
  parts_->heartbeat.end();
  return {};
}

void Replica::leave_uploads(bool leave) { parts_->leave_uploads = leave; }

void Replica::stop_waiting() {
  parts_->cache.lift_bound();
  parts_->connection->stop_retrying();
}

}  // namespace ckptfs::remote
