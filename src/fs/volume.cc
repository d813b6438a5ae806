#include "ckptfs/fs/volume.h"

#include "ckptfs/blob/folder_storage.h"
#include "ckptfs/kv/rocks_engine.h"

namespace ckptfs::fs {

Volume::Volume(Disk& disk, store::Folder folder)
    : folder_(std::move(folder)), space_(disk, folder_.path()) {}

Result<std::unique_ptr<Volume>> Volume::open(Disk& disk, store::Folder folder,
                                             std::string_view purpose, const Settings& settings) {
  std::unique_ptr<Volume> volume(new Volume(disk, std::move(folder)));
  volume->folder_.mark_open(purpose);
  if (const Status started = volume->start(disk, settings); !started) {
    return fail(started.error().code, "cannot open the store {}: {}{}", volume->folder_.path(),
                started.error().message,
                started.is(Errc::corrupt) ? "; see ckptfs check --repair --dry-run" : "");
  }
  return volume;
}

Status Volume::start(Disk& disk, const Settings& settings) {
  space_.set_aside(0);
  engine_ = settings.open_engine ? settings.open_engine(health_) : TRY(open_database(settings));
  blobs_ = blob::folder_storage(disk, folder_.packs_path());
  store_ = TRY(store::Store::open({*engine_, *blobs_, space_, health_}, settings.store));
  queue_ = std::make_unique<kv::CommitQueue>(*engine_, health_, [this] { after_batch(); });
  filesystem_ = TRY(LiveFilesystem::open(*queue_, *engine_, *store_, settings.filesystem));
  set_hooks({});
  space_.refill_reserve();
  if (!folder_.is_fresh()) return {};
  TRY(queue_->sync());
  return folder_.finish_creating();
}

Result<std::unique_ptr<kv::Engine>> Volume::open_database(const Settings& settings) {
  const auto if_missing = folder_.is_fresh() ? kv::IfMissing::create : kv::IfMissing::fail;
  kv::BackupPlan backups;
  if (settings.backup_delay) backups = {folder_.backups_path(), *settings.backup_delay};
  return kv::open_rocks_engine(folder_.database_path(), if_missing, space_, health_, backups);
}

void Volume::set_hooks(Hooks hooks) {
  store_->on_low_space([this, release = std::move(hooks.release_something)](bool release_more) {
    const bool released = release_more && release && release();
    return queue_->sync() && released;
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
  filesystem_.reset();
  queue_.reset();
  store_.reset();
  engine_.reset();
}

Status Volume::close(std::unique_ptr<Volume> volume) {
  volume->stop();
  return volume->health_.check();
}

Volume::~Volume() {
  stop();
  folder_.mark_closed(health_.check());
}

}  // namespace ckptfs::fs
