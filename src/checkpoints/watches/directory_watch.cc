#include "directory_watch.h"

#include "checkpoints/commands/runs.h"
#include "checkpoints/commands/uploads.h"
#include "ckptfs/base/units.h"
#include "ckptfs/history/ancestry.h"
#include "freeze.h"

namespace ckptfs::checkpoints {
namespace {

using std::chrono::milliseconds;
using Stage = Queued::Stage;

// Scans are this far apart, or further if they would take more than that share of a core.
constexpr milliseconds kScanInterval{250};
constexpr int kScanShare = 20;
constexpr milliseconds kFullScanInterval{10000};
constexpr int kFullScanShare = 100;

// A save is complete once it has all that the last one had, but its job may have more to add.
constexpr milliseconds kSettlingTime{200};
// For a save that may look complete after any of its files: a first one, or a copy.
constexpr milliseconds kLongSettlingTime{2000};

constexpr size_t kMaxNotes = 64;

// The last byte of the keys, or prefixes, of a watch's records in the handover.
constexpr char kDefinition = 'd', kQueue = 'q', kSeen = 's', kStep = 't';

void remove_records(Handover& handover, uint64_t id) {
  const std::string prefix = Handover::key(Handover::Table::watch, id);
  handover.remove(prefix + 'a', prefix + 'z');
}

milliseconds settling_time_of(const Sighting& sighting) {
  const Checkpoint& checkpoint = sighting.checkpoint;
  const bool copied = checkpoint.any_file(
      [](auto& file) { return file.is_member() && file.writer() == kFileTool; });
  const bool may_go_on = copied || (sighting.is_first && checkpoint.own_writer_lives);
  return may_go_on && !checkpoint.confirmed && (checkpoint.directory || checkpoint.has_shards)
             ? kLongSettlingTime
             : kSettlingTime;
}

// How a checkpoint differs from what was queued under its path.
enum class Change { none, grown, lost };

Change change_of(const Queued& queued, const Checkpoint& now) {
  size_t kept = 0;
  bool grown = false;
  for (const File& file : now.files) {
    const auto then = queued.members.find(file.path);
    if (then == queued.members.end()) {
      grown = grown || file.is_member();
      continue;
    }
    const bool same = then->second == file.inode().content;
    // Under any other name than a step's, a rewritten small file may be the start of the next save.
    if (same || (!file.tensors && now.is_a_step())) ++kept;
    grown = grown || !same;
  }
  return kept < queued.members.size() ? Change::lost : grown ? Change::grown : Change::none;
}

InodeId inode_of(const Checkpoint& checkpoint) {
  if (checkpoint.directory) return checkpoint.directory->inode.id;
  const bool is_alone = checkpoint.is_one_file() && checkpoint.files[0].inode().names == 1;
  return is_alone ? checkpoint.files[0].inode().id : InodeId();
}

// Whether it was queued under a name that it had only while it was written.
bool has_got_its_name(const Queued& queued, const Sighting& now) {
  const Checkpoint& checkpoint = now.checkpoint;
  return queued.number == 0 && !queued.info.step && queued.inode &&
         queued.inode == inode_of(checkpoint) && checkpoint.role > conventions::Role::backup &&
         queued.info.path != now.path() && queued.tensors == SeenFiles::files_of(checkpoint);
}

std::string shown(const CheckpointInfo& info) {
  return info.path.empty() ? "the checkpoint" : printable(info.path);
}

std::string encode_step(const Step& step) {
  WireWriter out;
  out.text(step.directory_path).varint(step.order.size());
  for (const uint64_t number : step.order) out.varint(number);
  for (const std::string& series : step.series) out.text(series);
  return out.take();
}

Step decode_step(std::string_view record) {
  WireReader in(record);
  Step step{std::string(in.text())};
  for (uint64_t left = in.varint(); left > 0 && in.ok(); --left) step.order.push_back(in.varint());
  while (in.ok() && !in.finished()) step.series.emplace(in.text());
  return step;
}

}  // namespace

struct DirectoryWatch::Scan {
  const Cancellation& cancellation;
  bool covers_the_queue = true;          // A queued checkpoint that it does not find is gone.
  const StartingPoint* start = nullptr;  // For the watch's first scan.
  fs::Place ended;                       // A checkpoint that is complete, whatever its state.
  std::span<const InodeId> losing;       // Files that are about to be overwritten or removed.
  uint64_t number = 0;

  bool finds_complete(const Sighting& sighting) const {
    return sighting.checkpoint.state == State::complete ||
           ended == fs::Place{sighting.directory.inode.id, sighting.checkpoint.name} ||
           is_gone_on_from(sighting.checkpoint);
  }

  // A save that only awaits its writer's rest has ended if the writer goes on to replace it.
  bool is_gone_on_from(const Checkpoint& checkpoint) const {
    const auto is_unsound = [](const File& file) {
      return file.is_member() && (file.open || file.is_broken());
    };
    const auto shows_it = [&](const File& file) {
      return file.is_member() && std::ranges::binary_search(losing, file.inode().id) &&
             checkpoint.ends_with_loss_of(file.inode());
    };
    return checkpoint.decided_in > 0 && !checkpoint.any_file(is_unsound) &&
           checkpoint.any_file(shows_it);
  }
};

std::string DirectoryWatch::key(char part) const {
  return Handover::key(Handover::Table::watch, definition_.id) + part;
}

DirectoryWatch::DirectoryWatch(const WatchServices& services, Definition definition,
                               const std::map<uint64_t, history::HoldPtr>& holds)
    : services_(services),
      definition_(std::move(definition)),
      scanner_(services.context, {definition_.caller, *services.options.processes},
               definition_.path, definition_.opened),
      seen_(*services.options.handover, key(kSeen)),
      queue_(*services.options.handover, key(kQueue), holds),
      step_to_come_(decode_step(services.options.handover->inherited(key(kStep)).value_or(""))) {
  for (auto queued = queue_.begin(); queued != queue_.end();) {
    scans_ = std::max(scans_, queued->found_in);
    if (queued->hold || !definition_.holds) {
      ++queued;
      continue;
    }
    note(fmt::format("lost {} when the daemon was restarted", shown(queued->info)));
    queued = queue_.remove(queued);
  }
}

DirectoryWatch::~DirectoryWatch() { remove_records(*services_.options.handover, definition_.id); }

std::vector<DirectoryWatch::Definition> DirectoryWatch::inherited(Handover& handover) {
  std::vector<Definition> all;
  std::set<uint64_t> ids;
  for (const auto& [id, record] : handover.inherited(Handover::Table::watch)) ids.insert(id);
  for (const uint64_t id : ids) {
    WireReader in(
        handover.inherited(Handover::key(Handover::Table::watch, id) + kDefinition).value_or(""));
    Definition one{id,
                   {in.varint32(), in.varint32(), static_cast<pid_t>(in.varint32())},
                   {in.varint()},
                   history::split_path(in.text()).value_or(history::Path()),
                   in.byte() != 0,
                   in.byte() != 0,
                   std::string(in.text())};
    in.finished() ? all.push_back(std::move(one)) : remove_records(handover, id);
  }
  return all;
}

Status DirectoryWatch::begin(const WatchOptions& options, const Cancellation& cancellation) {
  const StartingPoint start = TRY(StartingPoint::find(scanner_, options));
  Handover& handover = *services_.options.handover;
  handover.put(key(kStep), encode_step(start.step_to_come()));
  {
    Lock lock(mutex_);
    step_to_come_ = start.step_to_come();
    if (start.fits_nothing()) {
      note(
          fmt::format("--after: no checkpoint there is named like {}, so only new ones count; "
                      "ckptfs ls shows the names",
                      printable(options.after.value_or(""))));
    }
  }
  TRY(run({.cancellation = cancellation, .start = &start},
          std::bind_front(&Scanner::scan_all, &scanner_)));
  next_full_scan_ = after(kFullScanInterval);
  const fs::Caller& caller = definition_.caller;
  WireWriter out;
  out.varint(caller.uid).varint(caller.gid).varint(caller.thread).varint(definition_.opened.value);
  out.text(history::path_text(definition_.path));
  out.byte(definition_.uploaded ? 1 : 0).byte(definition_.holds ? 1 : 0);
  handover.put(key(kDefinition), out.text(definition_.path_in_mount).take());
  return {};
}

Status DirectoryWatch::run(Scan scan,
                           const std::function<Status(const Scanner::Visit&)>& scanning) {
  {
    Lock lock(mutex_);
    scan.number = ++scans_;
  }
  TRY(scanning([&](const Sighting& sighting) -> Result<bool> {
    TRY(scan.cancellation.keep_going());
    Lock lock(mutex_);
    return consider(scan, sighting);
  }));
  Lock lock(mutex_);
  for (auto queued = queue_.begin(); scan.covers_the_queue && queued != queue_.end();) {
    const bool is_gone = queued->seen_in < scan.number && queued->stage != Stage::ready;
    is_gone ? stop_keeping_up(queued++) : void(++queued);
  }
  return {};
}

// Returns whether the checkpoint needs another look.
Result<bool> DirectoryWatch::consider(const Scan& scan, const Sighting& sighting) {
  const Checkpoint& checkpoint = sighting.checkpoint;
  const bool is_new = seen_.is_new(checkpoint);
  const std::string path = sighting.path();
  const auto queued = std::ranges::find_if(queue_, [&](const Queued& one) {
    return one.stage != Stage::fixed && one.info.path == path;
  });
  if (queued != queue_.end()) {
    // A scan that began earlier may know less.
    if (queued->seen_in > scan.number) return true;
    if (change_of(*queued, checkpoint) != Change::lost) return keep_up(scan, sighting, queued);
    stop_keeping_up(queued);
  }
  if (!scan.finds_complete(sighting))
    return checkpoint.state == State::saving || (is_new && checkpoint.own_writer_lives);
  if (!TRY(counts(scan, sighting))) {
    if (is_new) seen_.add(checkpoint);
    return false;
  }
  const auto is_it = [&](const Queued& one) { return has_got_its_name(one, sighting); };
  if (!is_new && std::ranges::none_of(queue_, is_it)) return false;

  Result<Queued> prepared =
      queue_.is_full() ? fail(Errc::busy, "the queue is full") : prepare(scan, sighting);
  if (prepared.is(Errc::busy))
    note(prepared.error().message +
         ": checkpoints that are removed before there is room will be skipped");
  if (prepared.is(Errc::busy) || prepared.is(Errc::not_found)) return true;
  Queued fresh = TRY(std::move(prepared));
  // It was found under the name that it was written under, and has its own now.
  const auto renamed = std::ranges::find_if(queue_, [&](const Queued& one) {
    return is_new ? one.number == 0 && one.tensors == fresh.tensors : is_it(one);
  });
  renamed == queue_.end() ? queue_.add(std::move(fresh))
                          : queue_.replace(renamed, std::move(fresh));
  seen_.add(checkpoint);
  return true;
}

// False for a complete checkpoint that comes before the watch's starting point.
Result<bool> DirectoryWatch::counts(const Scan& scan, const Sighting& sighting) {
  if (const auto by_step = step_to_come_.compare(sighting)) {
    if (by_step != std::strong_ordering::less) return false;
    step_to_come_ = {};  // From here on, a job that starts again from a lower step counts.
    services_.options.handover->remove(key(kStep));
  }
  if (scan.start == nullptr || scan.start->precedes(sighting)) return true;
  if (!definition_.uploaded || !scan.start->is_now()) return false;
  const auto keys = TRY(keys_to_upload(services_.context.engine, sighting.checkpoint));
  return !services_.options.uploads(keys).is_reached();
}

// For a queued checkpoint that still has all that it had.
Result<bool> DirectoryWatch::keep_up(const Scan& scan, const Sighting& sighting,
                                     WatchQueue::Position queued) {
  const Checkpoint& checkpoint = sighting.checkpoint;
  const bool grown = change_of(*queued, checkpoint) == Change::grown;
  const bool complete = scan.finds_complete(sighting);
  queued->seen_in = scan.number;
  if (complete && grown) {
    Result<Queued> prepared = prepare(scan, sighting);
    if (prepared.is(Errc::not_found) || prepared.is(Errc::busy)) return true;
    queue_.replace(queued, TRY(std::move(prepared)));
    seen_.add(checkpoint);
  } else if (complete) {
    queued->stage = now() < queued->settled_at ? Stage::settling : Stage::ready;
    queued->has_settled = queued->has_settled || queued->stage == Stage::ready;
  } else if (checkpoint.state == State::saving) {
    queued->stage = grown ? Stage::growing : Stage::fixed;
  } else if (queued->stage != Stage::ready || grown) {
    withdraw(queued);
    return checkpoint.own_writer_lives;
  }
  return queued->stage != Stage::ready;
}

// For a queued checkpoint that has gone, or has lost a file.
void DirectoryWatch::stop_keeping_up(WatchQueue::Position queued) {
  if (queued->stage == Stage::growing && !queued->has_settled) return withdraw(queued);
  queued->stage = Stage::fixed;
}

// It only looked complete, and may yet be.
void DirectoryWatch::withdraw(WatchQueue::Position queued) {
  seen_.remove(queued->tensors);
  queue_.remove(queued);
}

Result<Queued> DirectoryWatch::prepare(const Scan& scan, const Sighting& sighting) {
  const Checkpoint& checkpoint = sighting.checkpoint;
  kv::Reader& reader = services_.context.engine;
  Queued queued{.info = info_of(checkpoint, ""),
                .stage = Stage::settling,
                .settled_at = after(settling_time_of(sighting)),
                .found_in = scan.number,
                .seen_in = scan.number,
                .rank = sighting.rank,
                .tensors = SeenFiles::files_of(checkpoint),
                .inode = inode_of(checkpoint)};
  queued.info.path = sighting.path();
  queued.info.state = State::complete;
  queued.info.reason.clear();
  if (scan.start != nullptr) {
    queued.stage = Stage::ready;  // As `latest` would name it at once.
    queued.settled_at = now();
  }
  for (const File& file : checkpoint.files) {
    if (file.is_member()) queued.members[file.path] = file.inode().content;
  }
  if (services_.options.uploads) queued.upload_keys = TRY(keys_to_upload(reader, checkpoint));
  if (!definition_.holds) return queued;
  queued.hold = TRY(services_.holds.add(
      TRY(freeze(reader, scanner_.access(), sighting, definition_.path_in_mount))));
  return queued;
}

// The first answer is kept, since the next save may rewrite the same records.
bool DirectoryWatch::is_uploaded(Queued& queued) const {
  const kv::UploadPosition position = services_.options.uploads(queued.upload_keys);
  queued.needed_commit = std::min(queued.needed_commit, position.needed);
  return queued.needed_commit <= position.shipped;
}

Result<Watch::News> DirectoryWatch::poll(uint64_t done) {
  Lock lock(mutex_);
  for (auto queued = queue_.begin(); queued != queue_.end();)
    queued = queued->number != 0 && queued->number <= done ? queue_.remove(queued) : ++queued;
  auto next = std::ranges::find_if(queue_, &Queued::number);
  if (next == queue_.end())
    next = std::ranges::find_if(queue_, [](auto& one) { return one.stage != Stage::growing; });
  if (next == queue_.end() && notes_.empty()) TRY(failure_);

  News news{.notes = std::exchange(notes_, {})};
  if (const uint64_t more = std::exchange(lost_notes_, 0); more > 0)
    news.notes.push_back(fmt::format("and {} more such messages", more));
  if (next == queue_.end() || next->stage == Stage::settling) return news;
  if (services_.options.uploads) next->info.uploaded = is_uploaded(*next);
  if (next->number == 0 && definition_.uploaded && next->info.uploaded != true) return news;
  if (next->number == 0) queue_.give_out(*next);
  news.next = {next->number, next->info, next->hold ? next->hold->number : 0};
  return news;
}

milliseconds DirectoryWatch::update_if_due(const Cancellation& cancellation) {
  const Deadline began = now();
  if (began < next_scan_) return std::chrono::ceil<milliseconds>(next_scan_ - began);
  if (began < next_full_scan_) {
    report(run({cancellation}, std::bind_front(&Scanner::scan_changes, &scanner_)));
    next_scan_ = after(std::clamp<Deadline::duration>((now() - began) * kScanShare, kScanInterval,
                                                      kFullScanInterval));
  } else {
    const auto scan_all = [this](const Scanner::Visit& visit) -> Status {
      {
        Lock lock(mutex_);
        seen_.begin_round();
      }
      TRY(scanner_.scan_all(visit));
      Lock lock(mutex_);
      return seen_.end_round();
    };
    report(run({cancellation}, scan_all));
    next_scan_ = after(kScanInterval);
    next_full_scan_ = after(std::clamp<Deadline::duration>(
        (now() - began) * kFullScanShare, kFullScanInterval, std::chrono::minutes(10)));
  }
  Lock lock(mutex_);
  for (Queued& queued : queue_) {
    if (definition_.uploaded && queued.needed_commit == kv::UploadPosition::kNotDurable)
      is_uploaded(queued);
  }
  return std::chrono::ceil<milliseconds>(next_scan_ - now());
}

void DirectoryWatch::update(std::span<const InodeId> losing) {
  const Cancellation never;
  const auto scan = [&] {
    return run({.cancellation = never, .losing = losing},
               std::bind_front(&Scanner::scan_changes, &scanner_));
  };
  Status outcome = scan();
  if (outcome.is(Errc::unavailable)) {
    // This is the last chance, so judge by the records alone, as before a save.
    const Cancellation::Scope no_downloads(Cancellation::immediate());
    outcome = scan();
  }
  report(outcome);
}

void DirectoryWatch::update_before_change(const history::Path& target, InodeId directory,
                                          const std::string& ended) {
  const Cancellation never;
  report(run({.cancellation = never,
              .covers_the_queue = false,
              .ended = {ended.empty() ? InodeId() : directory, ended}},
             [&](const Scanner::Visit& visit) { return scanner_.scan_towards(target, visit); }));
}

void DirectoryWatch::report(const Status& outcome) {
  if (outcome || outcome.is(Errc::not_found) || outcome.is(Errc::cancelled)) return;
  Lock lock(mutex_);
  if (outcome.is(Errc::denied) || outcome.is(Errc::not_directory) || outcome.is(Errc::invalid)) {
    failure_ = outcome;
  } else {
    note("cannot look for checkpoints just now: " + outcome.error().message);
  }
}

void DirectoryWatch::note(std::string text) {
  if (std::exchange(last_note_, text) == text) return;
  notes_.size() < kMaxNotes ? notes_.push_back(std::move(text)) : void(++lost_notes_);
}

uint64_t DirectoryWatch::give_way(uint64_t bytes) {
  Lock lock(mutex_);
  uint64_t freed = 0;
  for (auto queued = queue_.begin(); queued != queue_.end() && freed < bytes;) {
    uint64_t dead = 0;
    if (queued->hold && queued->number == 0) {
      for (const auto& [path, entry] : queued->hold->entries) {
        if (entry.inode.content &&
            !history::is_alive(services_.context.engine, entry).value_or(true))
          dead += entry.inode.data_bytes;
      }
    }
    if (dead == 0) {
      ++queued;
      continue;
    }
    freed += dead;
    note(fmt::format("skipping {}: its job has removed it, and the disk is too full to keep it",
                     shown(queued->info)));
    queued = queue_.remove(queued);
  }
  return freed;
}

}  // namespace ckptfs::checkpoints
