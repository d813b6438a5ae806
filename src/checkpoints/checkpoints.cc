#include "ckptfs/checkpoints/checkpoints.h"

#include <array>
#include <cmath>

#include "checkpoints/deltas/pairing.h"
#include "checkpoints/heal/auto_healer.h"
#include "checkpoints/saves/retention.h"
#include "checkpoints/saves/rotation.h"
#include "checkpoints/watches/watches.h"

namespace ckptfs::checkpoints {

class Checkpoints::HistoryListener final : public history::Listener {
 public:
  explicit HistoryListener(Checkpoints& owner) : owner_(owner) {}

  Status entry_recorded(kv::Transaction& transaction, history::Ancestry& ancestry,
                        const fs::Inode& inode) override {
    return owner_.options_.deltas ? owner_.pairing_->add(transaction, ancestry, inode) : Status();
  }

  void renamed_to(const fs::Place& place) override {
    if (owner_.options_.deltas) owner_.pairing_->renamed_to(place);
  }

  Result<std::vector<history::Fate>> fates_of(
      InodeId directory, const std::vector<history::VersionRecord>& removals) override {
    return judge_removals(*owner_.context_, directory, removals);
  }

  Result<history::Needed> needed_in(InodeId directory, bool space_is_short) override {
    return last_saves_in(*owner_.context_, directory, space_is_short);
  }

 private:
  Checkpoints& owner_;
};

std::unique_ptr<history::Listener> Checkpoints::make_history_listener(Checkpoints& checkpoints) {
  return std::make_unique<HistoryListener>(checkpoints);
}

Checkpoints::Checkpoints(const history::Backing& backing, history::History& history,
                         const Options& options)
    : options_(options),
      coordinator_(backing.coordinator),
      writers_(std::make_unique<Writers>(backing.engine, backing.coordinator, *options.processes,
                                         *options.handover, options.seconds_since)),
      files_(std::make_unique<FileStates>(backing.store)),
      context_(std::make_unique<Context>(Context{backing.engine, backing.store, backing.live,
                                                 history.pins(), *writers_, *files_})),
      watches_(std::make_unique<Watches>(WatchServices{*context_, history.holds(), options_})),
      recorder_(
          std::make_unique<SaveRecorder>(*context_, history.versioner(),
                                         [this](const fs::Place& place, const std::string& ended) {
                                           options_.before_loss();
                                           watches_->before_change(place, ended);
                                         })),
      log_(std::make_unique<AutoHealLog>(backing.engine)),
      pairing_(std::make_unique<Pairing>(backing.engine, backing.store, backing.coordinator,
                                         *writers_)) {}

Checkpoints::~Checkpoints() = default;

void Checkpoints::start() {
  watches_->start();
  if (!options_.background) return;
  CHECK(!auto_healer_);
  if (options_.deltas) pairing_->start();
  auto_healer_ =
      std::make_unique<AutoHealer>(*context_, coordinator_, *recorder_, *log_, heals_by_itself());
  // The job's writers are to be known again before their next request.
  if (options_.handover->is_successor()) auto_healer_->wait();
}

void Checkpoints::stop() {
  watches_->stop();
  auto_healer_.reset();
  pairing_->stop();
}

Result<std::shared_ptr<Watch>> Checkpoints::watch(const history::Request& request,
                                                  const WatchOptions& options) {
  return watches_->open(request, options);
}

void Checkpoints::update_watches(std::span<const InodeId> losing) { watches_->update(losing); }

Status Checkpoints::write_as(Author author) { return writers_->stand_in(author == Author::job); }

// As for a move, which marks a save's members and expects none of them to be lost.
void Checkpoints::confirm_save_of(const fs::Inode& file) {
  recorder_->before(SaveRecorder::Change::move, writers_->of_thread(::getpid()), file);
}

void Checkpoints::end_job(bool succeeded) {
  writers_->end_stand_in(succeeded);
  if (auto_healer_) auto_healer_->wait();
}

Result<bool> Checkpoints::is_torn(const fs::Inode& file) {
  return file.unfinished || TRY(files_->of(file)).torn;
}

bool Checkpoints::make_room(uint64_t missing_bytes) { return watches_->make_room(missing_bytes); }

AutoHealEvents Checkpoints::auto_heal_events() const { return log_->events(); }

Result<uint64_t> Checkpoints::finish_deltas(Progress& progress) {
  return options_.deltas ? pairing_->finish(progress) : 0;
}

Result<size_t> Checkpoints::unpaired_files() {
  constexpr size_t kMostCounted = 1000;
  std::set<ContentId> files;
  for (const Unpaired& one : TRY(oldest_unpaired(context_->engine, kMostCounted)))
    files.insert(one.content);
  for (const Unrelated& one : TRY(oldest_unrelated(context_->engine, kMostCounted))) {
    if (!one.waits) files.insert(one.file.content);
  }
  return std::min(files.size(), kMostCounted);
}

double seconds_from_now(Timestamp time) { return std::abs(seconds_between(time, wall_time())); }

std::string_view describe(State state) {
  constexpr std::array kNames = {"complete", "saving",   "unfinished",
                                 "damaged",  "doubtful", "thinned"};
  return kNames.at(static_cast<size_t>(state));
}

std::string_view describe(Healing::Action action) {
  constexpr std::array kNames = {"restored", "removed", "repointed", "left"};
  return kNames.at(static_cast<size_t>(action));
}

}  // namespace ckptfs::checkpoints
