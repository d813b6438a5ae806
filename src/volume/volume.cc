#include "ckptfs/volume/volume.h"

#include "backend.h"
#include "ckptfs/base/capped_disk.h"
#include "ckptfs/base/format_version.h"
#include "ckptfs/base/log.h"
#include "ckptfs/checkpoints/file_policy.h"
#include "spare_copies.h"

namespace ckptfs::volume {

// The filesystem and history are given their listeners first. Those reach the layers above only
// once the volume is in use.
struct Volume::Layers {
  Layers(Volume& volume, const Config& config)
      : observer(config.tells_history ? history::History::make_observer(history)
                                      : std::make_unique<fs::Observer>()),
        watcher(config.tells_checkpoints ? checkpoints::Checkpoints::make_watcher(checkpoints)
                                         : std::make_unique<fs::SaveWatcher>()),
        listener(checkpoints::Checkpoints::make_history_listener(checkpoints)),
        live(fs::LiveFilesystem::over(
            {volume.records(), volume.backend_->engine(), volume.store(), volume.coordinator(),
             volume.backend_->sharing(), *observer, *watcher},
            config.filesystem)),
        backing{volume.records(), volume.coordinator(), volume.store(), *live},
        history(backing, config.history, checkpoints::file_policy(), *listener),
        checkpoints(
            backing, history,
            {config.history.background, config.auto_heal, config.deltas, config.history.processes,
             config.handover, std::bind_front(&Backend::seconds_since, volume.backend_.get()),
             volume.upload_probe(), [&volume] { volume.show_followers_this_state(); }}) {}

  const std::unique_ptr<fs::Observer> observer;
  const std::unique_ptr<fs::SaveWatcher> watcher;
  const std::unique_ptr<history::Listener> listener;
  const std::unique_ptr<fs::LiveFilesystem> live;
  const history::Backing backing;
  history::History history;
  checkpoints::Checkpoints checkpoints;
};

Volume::Volume(const Config& config, Folder folder)
    : folder_(std::move(folder)),
      capped_disk_(config.max_size || config.mounted
                       ? capped_disk(*config.disk, folder_.path(), config.max_size)
                       : nullptr),
      space_(capped_disk_ ? *capped_disk_ : *config.disk, folder_.path()),
      spool_(capped_disk_ ? *capped_disk_ : *config.disk, folder_.spool_path(), health_) {}

Result<std::unique_ptr<Volume>> Volume::open(const Config& config) {
  const Folder::Want want = config.bucket.only_reads() ? Folder::Want::cache : config.want;
  Folder folder = TRY(Folder::open(*config.disk, config.path, want, config.inherited_locks));
  if (config.on_locked) TRY(config.on_locked(folder));
  folder.mark_open(config.purpose);
  if (config.mounted) folder.mark_mounted();
  std::unique_ptr<Volume> volume(new Volume(config, std::move(folder)));
  const Status started = volume->start(config);
  if (started) return volume;
  if (config.on_failure) config.on_failure(started.error());
  if (config.bucket.only_reads()) return Failure(started.error());
  const bool may_be_repaired = started.is(Errc::corrupt) && !volume->folder_.is_fresh();
  const char* const advice = may_be_repaired ? "; see ckptfs check --repair --dry-run" : "";
  return fail(started.error().code, "cannot open the store {}: {}{}", config.path,
              started.error().message, advice);
}

Status Volume::start(Config config) {
  if (capped_disk_) config.disk = capped_disk_.get();
  config.filesystem.handover = config.history.handover = config.sharing.membership.handover =
      config.handover;
  space_.set_aside(0);
  TRY(spool_.load());
  const remote::Local local{
      *config.disk, folder_.path(), folder_.packs_path(), folder_.config_path(), space_,
      health_,      load_};
  backend_ = TRY(Backend::open(local, folder_, config));
  if (config.scrub_interval) config.store.scrub_interval = *config.scrub_interval;
  store_ = TRY(store::Store::open(
      {backend_->engine(), packs(), coordinator(), space_, spool_, health_, load_}, config.store,
      std::bind_front(&Volume::on_low_space, this)));
  // Joining a shared store does not upgrade it, since the other machines may not be ready.
  if (config.upgrade || (folder_.is_fresh() && !has_joined())) TRY(upgrade());
  // A shared store has no commit queue: other mounts could not see the queued changes.
  if (is_sole_writer()) {
    queue_ = std::make_unique<kv::CommitQueue>(backend_->engine(), spool_, health_,
                                               [this] { after_batch(); });
    // An older program would ignore the spool, and change the database under it.
    if (format_version() == kFormatVersion) spool_.start();
    TRY(queue_->resume([this](uint64_t id) -> Result<std::shared_ptr<kv::Token>> {
      return TRY(store_->content({id}));
    }));
  }
  layers_ = std::make_unique<Layers>(*this, config);
  has_layers_ = true;
  if (config.on_resume) TRY(config.on_resume(*this));
  store_->start();
  spool_.end_recovery();
  TRY(live().start());
  space_.refill_reserve();
  if (folder_.is_fresh() && !is_follower()) {
    TRY(records().sync());
    TRY(folder_.finish_creating(backend_->features(folder_)));
  }

  if (folder_.version() == kFormatVersion && !is_follower()) {
    if (const Status kept = keep_spare_copies(*config.disk, folder_.path()); !kept)
      log::warning("{}", kept.error().message);
  }
  TRY(backend_->attach({live(), checkpoints(), queue_.get()}, config));
  history().start();
  checkpoints().start();
  return {};
}

checkpoints::UploadProbe Volume::upload_probe() {
  if (!backend_->features(folder_).bucket) return nullptr;
  return [this](const std::vector<std::string>& keys) {
    // The queue first, since a write moves from there to the backend.
    const bool queued =
        queue_ && std::ranges::any_of(keys, [&](auto& key) { return queue_->is_queued(key); });
    kv::UploadPosition position = backend_->upload_position(keys);
    if (queued) position.needed = kv::UploadPosition::kNotDurable;
    return position;
  };
}

// A follower sees only the ends of batches, and a save that is replaced at once may lie within one.
void Volume::show_followers_this_state() {
  if (queue_ && folder_.has_bucket()) queue_->end_batch();
}

void Volume::after_batch() {
  store_->wake_collector();
  if (has_layers_) history().wake();
}

bool Volume::on_low_space(uint64_t missing_bytes) {
  const bool released = missing_bytes > 0 && (checkpoints().make_room(missing_bytes) ||
                                              history().make_room(missing_bytes));
  return records().sync() && released;
}

// Each step is atomic and can be repeated, so the next upgrade finishes what a crash cut off.
Status Volume::upgrade() {
  if (upgraded_) return {};
  const uint64_t before = format_version();
  // The database first: if it refuses, the folder must still open with the older program.
  TRY(backend_->upgrade());
  if (!folder_.is_fresh()) TRY(space_.with_reserve([this] { return folder_.upgrade(); }));
  if (database() != nullptr && !folder_.is_fresh()) TRY(database()->start_backup());
  TRY(store_->summarize_damage());
  if (before < kFormatVersion)
    log::info("upgraded the store from format version {} to {}", before, kFormatVersion);
  upgraded_ = true;
  return {};
}

Report Volume::status() const {
  Report report{.activity = store_->activity()};
  if (queue_) {
    report.queued_changes = queue_->length();
    report.lag_seconds = queue_->lag_seconds();
  }
  backend_->add_to(report);

  std::vector<std::string>& errors = report.errors;
  if (const Status healthy = health_.check(); !healthy) errors.push_back(healthy.error().message);
  if (kv::LocalEngine* const database = backend_->database()) {
    const kv::LocalEngine::State state = database->state();
    report.overdue_backup = state.overdue;
    if (!state.overdue.empty()) errors.push_back(state.overdue);
    if (!state.damage.empty()) errors.push_back(state.damage + "; see ckptfs check --repair");
  }
  if (space_.waiting_for_room())
    errors.emplace_back("the store's disk is full: commits are waiting for free space on it");
  if (const uint64_t reads = report.activity.damaged_reads; reads > 0)
    errors.push_back(
        fmt::format("{} reads met damaged chunks; ckptfs check names the files", reads));
  if (const Status member = backend_->coordinator().check(); !member)
    errors.push_back(member.error().message);
  if (report.bucket)
    errors.insert(errors.end(), report.bucket->errors.begin(), report.bucket->errors.end());
  return report;
}

Status Volume::free_garbage(const Cancellation& cancellation) {
  TRY(backend_->free_garbage(cancellation));
  // Expiry writes records that older programs cannot read.
  if (format_version() == kFormatVersion) TRY(history().free_garbage(cancellation));
  return live().sync();
}

bool Volume::is_sole_writer() const {
  return !backend_->features(folder_).shared && !is_follower();
}
bool Volume::may_reopen_files() const { return backend_->may_reopen_files(); }
uint64_t Volume::format_version() const { return backend_->features(folder_).version; }
std::optional<std::string> Volume::reason_to_reopen() {
  return backend_->reason_to_reopen(health_);
}

kv::LocalEngine* Volume::database() { return backend_->database(); }

fs::Locks* Volume::locks() { return backend_->locks(); }
Result<std::optional<std::vector<cluster::Member>>> Volume::members() {
  return backend_->members();
}
std::optional<Timestamp> Volume::recovered_moment() const { return backend_->recovered_moment(); }
bool Volume::has_joined() const { return backend_->has_joined(); }
Status Volume::wait_for_uploads(Progress& progress, bool gives_up) {
  return backend_->wait_for_uploads(progress, gives_up);
}
void Volume::leave_uploads(bool leave) { backend_->leave_uploads(leave); }
kv::Engine& Volume::records() { return queue_ ? *queue_ : backend_->engine(); }
kv::Coordinator& Volume::coordinator() { return backend_->coordinator(); }
store::PackStore& Volume::packs() { return backend_->packs(); }
fs::LiveFilesystem& Volume::live() { return *layers_->live; }
history::History& Volume::history() { return layers_->history; }
checkpoints::Checkpoints& Volume::checkpoints() { return layers_->checkpoints; }

void Volume::begin_closing() {
  Lock lock(closing_mutex_);
  folder_.mark_closing();
  if (backend_) backend_->stop_waiting();
}

void Volume::stop_background_work() {
  begin_closing();
  if (!layers_) return;
  backend_->detach();
  checkpoints().stop();
  history().stop();
  live().stop();
  (void)records().sync();  // A failure is in health_. The queue calls no listener after this.
}

void Volume::drain() {
  stop_background_work();
  uploaded_ = backend_->finish_uploads();
}

void Volume::stop() {
  stop_background_work();
  layers_.reset();
  queue_.reset();
  store_.reset();
}

Status Volume::close(std::unique_ptr<Volume> volume) {
  volume->stop();
  if (volume->uploaded_) volume->uploaded_ = volume->backend_->finish_uploads();
  TRY(volume->health_.check());
  return volume->uploaded_;
}

Volume::~Volume() {
  stop();
  backend_.reset();
  if (is_follower()) (void)folder_.empty();  // The next follower tries again.
  folder_.mark_closed(health_.check() ? uploaded_ : health_.check());
}

}  // namespace ckptfs::volume
