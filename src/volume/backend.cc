#include "backend.h"

#include <unistd.h>

#include <array>
#include <climits>

#include "ckptfs/checkpoints/file_policy.h"
#include "ckptfs/cluster/shared_tree.h"
#include "ckptfs/conventions/names.h"
#include "ckptfs/history/entry.h"
#include "ckptfs/kv/rocks_engine.h"
#include "ckptfs/remote/follower.h"
#include "ckptfs/remote/replica.h"
#include "ckptfs/store/rebuild.h"

namespace ckptfs::volume {
namespace {

// Smaller packs for buckets: each upload holds one in memory, and filling a link takes many.
constexpr uint64_t kUploadedPackSize = 16 * kMiB;
// Only for a local store: elsewhere it would download the whole bucket.
constexpr std::chrono::days kDefaultScrubInterval{7};

// A database that is restored from a backup of up to this age finds all its packs.
constexpr std::chrono::days kDefaultKeepFreed{1};
// How long a follower can read what the writer has removed. The bucket holds that much of its
// saves.
constexpr std::chrono::hours kDefaultKeepForFollowers{1};

Result<std::unique_ptr<kv::LocalEngine>> open_database(const remote::Local& local,
                                                       const Folder& folder, const Config& config) {
  if (config.open_engine) return config.open_engine(local.health);
  const kv::Opening opening = folder.is_fresh()          ? kv::Opening::create
                              : config.restores_database ? kv::Opening::or_restore
                                                         : kv::Opening::existing;
  const std::string backup = folder.is_cache() ? "" : folder.backups_path();
  auto engine = TRY(kv::open_rocks_engine(
      {local.disk, local.space, folder.database_path(), backup, config.database_memory}, opening,
      local.health));
  if (folder.version() == kFormatVersion && !backup.empty()) TRY(engine->start_backup());
  return engine;
}

class LocalBackend final : public Backend {
 public:
  Status start(const remote::Local& local, const Folder& folder, Config& config) {
    const remote::Options& bucket = config.bucket;
    if (!bucket.key_file.empty() || bucket.cache_size > 0 || bucket.instance_credentials) {
      return fail(Errc::invalid,
                  "--key-file, --cache-size and --instance-credentials are for a store with a "
                  "bucket, which ckptfs init --blobs makes");
    }
    if (config.mounted) config.store.scrub_interval = kDefaultScrubInterval;
    engine_ = TRY(open_database(local, folder, config));
    packs_ = store::local_packs(local.disk, local.packs_path, local.space);
    return store::check_not_rolled_back(*engine_, TRY(packs_->list()));
  }

  kv::Engine& engine() override { return *engine_; }
  store::PackStore& packs() override { return *packs_; }
  kv::LocalEngine* database() override { return engine_.get(); }

 private:
  std::unique_ptr<kv::LocalEngine> engine_;
  std::unique_ptr<store::PackStore> packs_;
};

class BucketBackend final : public Backend {
 public:
  Status start(const remote::Local& local, const Folder& folder, Config& config) {
    config.store.pack_size = std::min(config.store.pack_size, kUploadedPackSize);
    config.store.keep_freed = config.keep_freed.value_or(kDefaultKeepForFollowers);
    // Uploads are flagged as needing the current format version, so upgrade first.
    config.upgrade = config.upgrade || config.bucket.uploads;
    engine_ = TRY(open_database(local, folder, config));
    if (folder.is_fresh()) recovered_moment_ = TRY(remote::attach(local, *engine_, config.bucket));
    replica_ = TRY(remote::Replica::open(local, *engine_, config.bucket));
    return {};
  }

  kv::Engine& engine() override { return replica_->engine(); }
  store::PackStore& packs() override { return replica_->packs(); }
  kv::LocalEngine* database() override { return engine_.get(); }
  Features features(const Folder& folder) const override {
    return {.bucket = true, .version = folder.version()};
  }
  Status attach(const Above& above, const Config& config) override {
    if (config.mounted && config.bucket.uploads) {
      replica_->start_heartbeat(host_name(), config.purpose,
                                std::bind_front(&kv::CommitQueue::lag_seconds, above.queue));
    }
    return {};
  }
  void detach() override { replica_->stop_asking_for_lag(); }
  void add_to(Report& report) const override { report.bucket = replica_->state(); }
  std::optional<Timestamp> recovered_moment() const override { return recovered_moment_; }
  Status wait_for_uploads(Progress& progress, bool gives_up) override {
    return replica_->wait_for_uploads(progress, gives_up);
  }
  kv::UploadPosition upload_position(const std::vector<std::string>& keys) const override {
    return replica_->upload_position(keys);
  }
  void leave_uploads(bool leave) override { replica_->leave_uploads(leave); }
  Status finish_uploads() override { return replica_->finish_uploads(); }
  void stop_waiting() override { replica_->stop_waiting(); }

 private:
  std::unique_ptr<kv::LocalEngine> engine_;
  std::unique_ptr<remote::Replica> replica_;
  std::optional<Timestamp> recovered_moment_;
};

// As opposed to a file that programs read while it grows.
bool is_loaded_whole(const fs::Inode& file) {
  return !file.unfinished && conventions::kind_of(file.place.name) != conventions::Kind::log &&
         (checkpoints::may_hold_tensors(file) || file.size >= history::kLargeBytes);
}

class FollowerBackend final : public Backend {
 public:
  Status start(const remote::Local& local, const Folder& folder, Config& config) {
    config.upgrade = config.restores_database = config.filesystem.reaps_orphans = false;
    config.history.background = config.store.collect_in_background = false;
    const bool follows = config.bucket.start == remote::Start::follow;
    if (follows) config.history.freezes = is_loaded_whole;
    engine_ = TRY(open_database(local, folder, config));
    if (folder.is_fresh()) recovered_moment_ = TRY(remote::attach(local, *engine_, config.bucket));
    follower_ = TRY(remote::Follower::open(local, *engine_, config.bucket, folder.is_fresh()));
    if (follows && fs::load_inode(engine(), fs::kRoot).is(Errc::not_found)) {
      return fail(Errc::invalid, "{} is not a store yet: its init is running, or was cut off",
                  config.bucket.url);
    }
    return {};
  }

  kv::Engine& engine() override { return follower_->engine(); }
  store::PackStore& packs() override { return follower_->packs(); }
  kv::Coordinator& coordinator() override { return follower_->coordinator(); }
  fs::Sharing& sharing() override { return follower_->sharing(); }
  kv::LocalEngine* database() override { return engine_.get(); }
  Features features(const Folder& /*folder*/) const override {
    return {.bucket = true, .follower = true};
  }
  double seconds_since(Timestamp time) const override { return follower_->seconds_since(time); }

  Status attach(const Above& above, const Config& /*config*/) override {
    follower_->start(
        std::bind_front(&checkpoints::Checkpoints::update_watches, &above.checkpoints));
    return {};
  }
  void detach() override { follower_->stop(); }

  void add_to(Report& report) const override { report.bucket = follower_->state(); }
  std::optional<Timestamp> recovered_moment() const override { return recovered_moment_; }
  bool has_joined() const override { return true; }
  Status wait_for_uploads(Progress& progress, bool /*gives_up*/) override {
    return follower_->catch_up(progress);
  }
  void stop_waiting() override { follower_->stop_waiting(); }

 private:
  std::unique_ptr<kv::LocalEngine> engine_;
  std::unique_ptr<remote::Follower> follower_;
  std::optional<Timestamp> recovered_moment_;
};

class SharedBackend final : public Backend {
 public:
  Status start(const remote::Local& local, const Folder& folder, Config& config) {
    cluster::Membership& membership = config.sharing.membership;
    membership.host = host_name();
    membership.process = ::getpid();
    membership.purpose = config.purpose;
    membership.health = &local.health;
    if (config.mounted) local.health.expect_to_pass();
    if (config.lease) membership.lease = *config.lease;
    store_ =
        TRY(cluster::SharedStore::open(local, folder.is_fresh(), config.bucket, config.sharing));
    files_ = cluster::shared_files(store_->engine());

    config.store.pack_size = std::min(config.store.pack_size, kUploadedPackSize);
    config.store.packs_in_memory = 8;
    config.store.packs_per_record = 32;
    config.store.keep_freed = config.keep_freed.value_or(kDefaultKeepFreed);
    // Every commit hurries its content, so only the pages of a file that is still open linger.
    config.store.content_linger = std::chrono::minutes(1);
    // Freeing anything takes an answer from every mount.
    config.store.collection_delay = config.history.freeing_interval =
        store_->engine().chore_interval();
    config.filesystem.durability = fs::Durability::close;
    config.filesystem.reaps_orphans = false;
    return {};
  }

  kv::Engine& engine() override { return store_->records(); }
  store::PackStore& packs() override { return store_->packs(); }
  kv::Coordinator& coordinator() override { return store_->engine(); }
  fs::Sharing& sharing() override { return *files_; }
  Features features(const Folder& /*folder*/) const override {
    return {.bucket = true, .shared = true, .version = store_->format_version()};
  }
  Status upgrade() override { return store_->upgrade(); }

  // Nothing here is written to a local disk, so every failure is a server's, and passes.
  std::optional<std::string> reason_to_reopen(const Health& health) override {
    const Status member = store_->engine().check();
    if ((member && health.check()) || (!member && !store_->engine().has_left()) || !store_->probe())
      return std::nullopt;
    return member ? health.cause() : member.error().message;
  }

  Status attach(const Above& above, const Config& config) override {
    store_->engine().start_answering();
    tree_ = TRY(cluster::SharedTree::over(store_->engine(), above.files, config.history.background,
                                          config.max_lock_waiters));
    return {};
  }
  bool may_reopen_files() const override { return store_->engine().has_taken_over(); }
  void detach() override { tree_.reset(); }

  fs::Locks* locks() override { return &tree_->locks(); }
  Status free_garbage(const Cancellation& cancellation) override {
    return tree_->free_garbage(cancellation);
  }
  void add_to(Report& report) const override {
    report.bucket = store_->packs().state();
    report.database = {store_->database_name(), store_->engine().traffic()};
  }
  Result<std::optional<std::vector<cluster::Member>>> members() override {
    return TRY(store_->engine().members());
  }
  bool has_joined() const override { return !store_->was_made_here(); }
  // A pack is durable only once it is in the bucket.
  Status wait_for_uploads(Progress& /*progress*/, bool /*gives_up*/) override { return {}; }
  void stop_waiting() override { store_->stop_waiting(); }

 private:
  std::unique_ptr<cluster::SharedStore> store_;
  std::unique_ptr<fs::Sharing> files_;
  std::unique_ptr<cluster::SharedTree> tree_;
};

template <class Kind>
Result<std::unique_ptr<Backend>> open_as(const remote::Local& local, const Folder& folder,
                                         Config& config) {
  auto backend = std::make_unique<Kind>();
  TRY(backend->start(local, folder, config));
  return backend;
}

}  // namespace

std::optional<std::string> Backend::reason_to_reopen(const Health& /*health*/) {
  const kv::LocalEngine::State state = database()->state();
  return state.can_be_restored ? std::optional(state.damage) : std::nullopt;
}

Result<std::unique_ptr<Backend>> Backend::open(const remote::Local& local, const Folder& folder,
                                               Config& config) {
  if (config.max_size && folder.has_bucket()) {
    return fail(Errc::invalid,
                "--max-size is for a local store; with a bucket, --cache-size bounds the disk");
  }
  if (folder.is_fresh() ? !config.sharing.database.empty() : folder.is_shared())
    return open_as<SharedBackend>(local, folder, config);
  if (config.lease)
    return fail(Errc::invalid, "--lease is for a shared store, which ckptfs init --meta makes");
  if (!folder.is_cache() && (folder.is_fresh() ? !config.bucket.url.empty() : folder.has_bucket()))
    return open_as<BucketBackend>(local, folder, config);
  if (config.keep_freed)
    return fail(Errc::invalid, "--keep-freed is for a mount that writes to a bucket");
  if (folder.is_cache()) return open_as<FollowerBackend>(local, folder, config);
  return open_as<LocalBackend>(local, folder, config);
}

}  // namespace ckptfs::volume
