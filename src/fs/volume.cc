#include "ckptfs/fs/volume.h"

#include <unistd.h>

#include <climits>

#include "ckptfs/base/log.h"
#include "ckptfs/blob/folder_storage.h"
#include "ckptfs/kv/rocks_engine.h"

namespace ckptfs::fs {
namespace {

// Each upload holds one in memory, and only many uploads at once fill a link.
constexpr uint64_t kUploadedPackSize = 16 * kMiB;

}  // namespace

Volume::Volume(Disk& disk, store::Folder folder)
    : folder_(std::move(folder)), space_(disk, folder_.path()) {}

Result<std::unique_ptr<Volume>> Volume::open(Disk& disk, store::Folder folder,
                                             std::string_view purpose, const Settings& settings) {
  std::unique_ptr<Volume> volume(new Volume(disk, std::move(folder)));
  volume->folder_.mark_open(purpose);
  const Status started = volume->start(disk, settings, purpose);
  if (started) return volume;
  const char* const advice = !started.is(Errc::corrupt) || volume->folder_.is_shared() ? ""
                             : volume->folder_.has_bucket()
                                 ? "; see ckptfs recover --help"
                                 : "; see ckptfs check --repair --dry-run";
  if (settings.bucket.start == remote::Start::look) return Failure(started.error());
  return fail(started.error().code, "cannot open the store {}: {}{}", volume->folder_.path(),
              started.error().message, advice);
}

Status Volume::start(Disk& disk, Settings settings, std::string_view purpose) {
  space_.set_aside(0);
  const bool shared = folder_.is_fresh() ? !settings.sharing.database.empty() : folder_.is_shared();
  TRY(shared ? open_shared_backing(disk, settings, purpose) : open_own_backing(disk, settings));
  kv::Engine& engine = durable_records();
  store_ = TRY(store::Store::open({engine, packs(), space_, health_, peers()}, settings.store));
  if (upgrades_on_opening(settings)) TRY(upgrade());
  if (!shared)
    queue_ = std::make_unique<kv::CommitQueue>(engine, health_, [this] { after_batch(); });
  filesystem_ = TRY(LiveFilesystem::open(records(), engine, *store_, peers(), settings.filesystem));
  set_hooks({});
  space_.refill_reserve();
  if (!folder_.is_fresh()) return {};
  TRY(records().sync());
  return folder_.finish_creating(
      {.bucket = replica_ || shared, .shared = shared, .version = format_version()});
}

// Joining a shared store leaves it as it is, since the other machines may not be ready.
bool Volume::upgrades_on_opening(const Settings& settings) const {
  const bool is_new = shared_ ? shared_->was_made_here() : folder_.is_fresh();
  // All that is shipped to a bucket is marked as needing the current version.
  return settings.upgrade || is_new || (replica_ && settings.bucket.uploads);
}

// Each step is atomic and can be repeated, so the next upgrade finishes what a crash cut off.
Status Volume::upgrade() {
  if (upgraded_) return {};
  const uint64_t before = format_version();
  // The database first: if it refuses, the folder must still open with the older program.
  if (shared_) TRY(shared_->upgrade());
  if (!folder_.is_fresh()) TRY(space_.with_reserve([this] { return folder_.upgrade(); }));
  TRY(store_->summarize_damage());
  if (before < store::kFormatVersion)
    log::info("upgraded the store from format version {} to {}", before, store::kFormatVersion);
  upgraded_ = true;
  return {};
}

Status Volume::open_own_backing(Disk& disk, Settings& settings) {
  const remote::Options& bucket = settings.bucket;
  if (!has_bucket(settings) &&
      (!bucket.key_file.empty() || bucket.cache_size > 0 || bucket.instance_credentials)) {
    return fail(Errc::invalid,
                "--key-file, --cache-size and --instance-credentials are for a store with a "
                "bucket, which ckptfs init --blobs makes");
  }
  engine_ = settings.open_engine ? settings.open_engine(health_) : TRY(open_database(settings));
  if (!has_bucket(settings)) {
    blobs_ = blob::folder_storage(disk, folder_.packs_path());
    return {};
  }
  settings.store.pack_size = std::min(settings.store.pack_size, kUploadedPackSize);
  return open_replica(disk, bucket);
}

Status Volume::open_shared_backing(Disk& disk, Settings& settings, std::string_view purpose) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  (void)::gethostname(host.data(), HOST_NAME_MAX);
  kv::Membership& membership = settings.sharing.membership;
  membership.host = host.data();
  membership.process = ::getpid();
  membership.purpose = purpose;
  membership.health = &health_;
  settings.store.pack_size = std::min(settings.store.pack_size, kUploadedPackSize);
  settings.store.packs_in_memory = 8;
  settings.store.packs_per_record = 32;
  settings.filesystem.durability = Durability::close;
  shared_ = TRY(
      remote::SharedStore::open(disk, folder_, space_, health_, settings.bucket, settings.sharing));
  return {};
}

kv::Engine& Volume::durable_records() {
  return shared_ ? shared_->engine() : replica_ ? replica_->engine() : *engine_;
}

blob::Storage& Volume::packs() {
  return shared_ ? shared_->packs() : replica_ ? replica_->packs() : *blobs_;
}

void Volume::stop_waiting() {
  if (replica_) replica_->stop_waiting();
  if (shared_) shared_->stop_waiting();
}

bool Volume::has_bucket(const Settings& settings) const {
  return folder_.is_fresh() ? !settings.bucket.url.empty() : folder_.has_bucket();
}

Status Volume::open_replica(Disk& disk, const remote::Options& options) {
  const remote::Local local{disk, folder_, *engine_, space_, health_};
  if (folder_.is_fresh()) recovered_moment_ = TRY(remote::attach(local, options));
  replica_ = TRY(remote::Replica::open(local, options));
  return {};
}

Result<std::unique_ptr<kv::Engine>> Volume::open_database(const Settings& settings) {
  const auto if_missing = folder_.is_fresh() ? kv::IfMissing::create : kv::IfMissing::fail;
  kv::BackupPlan backups;
  // With a bucket, that is the backup: going back to another would fork its log.
  if (settings.backup_delay && !has_bucket(settings))
    backups = {folder_.backups_path(), *settings.backup_delay};
  return kv::open_rocks_engine(folder_.database_path(), if_missing, space_, health_, backups);
}

void Volume::set_hooks(Hooks hooks) {
  store_->on_low_space([this, release = std::move(hooks.release_something)](bool release_more) {
    const bool released = release_more && release && release();
    return records().sync() && released;
  });
  Lock lock(mutex_);
  after_commits_ = std::move(hooks.after_commits);
}

void Volume::after_batch() {
  store_->wake_collector();
  Lock lock(mutex_);
  if (after_commits_) after_commits_();
}

void Volume::stop() {
  stop_waiting();
  filesystem_.reset();
  queue_.reset();
  store_.reset();
}

void Volume::drain() {
  stop_waiting();
  (void)filesystem_->sync();  // A failure is in health_.
  if (replica_) uploaded_ = replica_->finish_uploads();
}

Status Volume::close(std::unique_ptr<Volume> volume) {
  volume->stop();
  if (volume->replica_ && volume->uploaded_) volume->uploaded_ = volume->replica_->finish_uploads();
  TRY(volume->health_.check());
  return volume->uploaded_;
}

Volume::~Volume() {
  stop();
  replica_.reset();
  shared_.reset();
  engine_.reset();
  folder_.mark_closed(health_.check() ? uploaded_ : health_.check());
}

}  // namespace ckptfs::fs
