#include "save_recorder.h"

#include "ckptfs/base/cancellation.h"
#include "ckptfs/base/log.h"
#include "ckptfs/history/ancestry.h"
#include "ckptfs/history/versioner.h"

namespace ckptfs::checkpoints {
namespace {

using Change = SaveRecorder::Change;

constexpr std::chrono::seconds kMemory{10};
constexpr size_t kMaxSeen = 1 << 18;
constexpr int64_t kEntriesPerChange = 16;
constexpr int kFreeListings = 16;
constexpr uint64_t kSmallListing = 256;  // Always free.
constexpr std::chrono::milliseconds kRenewalPerEntry{4};

// A pause longer than this, and than twice the pause that follows, separates two saves.
constexpr double kTrainingSeconds = 30;

bool has_file(const Checkpoint& checkpoint, InodeId id) {
  return (checkpoint.directory && checkpoint.directory->inode.id == id) ||
         checkpoint.any_file([&](const File& file) { return file.inode().id == id; });
}

// A cheap test without a listing, which most changes to most files never get past.
Result<bool> may_be_checkpoint(kv::Reader& reader, InodeId directory, const std::string& changing) {
  const auto changed = TRY(fs::find_changed_directory(reader, directory));
  if (changed && changed->has_new_tensors) return true;
  if (TRY(history::load_head(reader, directory)).tree.tensor_files > 0) return true;
  // The tests above can miss a new save. Data sets have numbered folders too, so ask for more.
  const fs::Inode inode = TRY(fs::load_inode(reader, directory));
  const bool numbered = conventions::is_numbered_name(inode.place.name);
  const bool spread = inode.subdirectories > 0;
  return conventions::is_step_name(inode.place.name) || (numbered && spread) ||
         ((numbered || spread) && conventions::suggests_closing(changing));
}

// Whether the save's own writer is changing one of its files again, which shows the save ended.
bool goes_on_from(const Checkpoint& checkpoint, Change change, WriterId writer,
                  const fs::Inode& inode) {
  const auto is_unsound = [](const File& file) {
    return file.is_member() && (file.open || file.is_broken());
  };
  const auto changed =
      std::ranges::find(checkpoint.files, inode.id, [](auto& file) { return file.inode().id; });
  if (changed == checkpoint.files.end() || !changed->is_member() || checkpoint.any_file(is_unsound))
    return false;
  if (checkpoint.decided_in > 0) return true;
  const bool telling =
      changed->tensors || (change == Change::removal && checkpoint.is_closed_by(*changed));
  if (!telling || (writer && !checkpoint.living_writers.contains(writer))) return false;
  // Some saves write a file twice, so a first overwrite does not show that the next save has begun.
  const bool rested = seconds_between(checkpoint.written(), wall_time()) >= kRestSeconds;
  return checkpoint.unproven ||
         (checkpoint.only_smaller && rested && (change != Change::overwrite || inode.overwrote));
}

// When the save ended. The next save may already have begun, with new files that overwrote nothing.
Result<Timestamp> end_of_save(const Checkpoint& checkpoint, WriterId writer, const fs::Inode& inode,
                              Writers& writers) {
  std::vector<const File*> later;
  for (const File& file : checkpoint.files) {
    if (file.is_member() && file.tensors && is_process(file.writer()) &&
        file.begun() > inode.origin.written)
      later.push_back(&file);
  }
  if (!may_hold_tensors(inode) || !is_process(inode.origin.writer)) later.clear();
  std::ranges::sort(later, {}, &File::begun);
  const double pause =
      std::max(kTrainingSeconds, 2 * seconds_between(checkpoint.written(), wall_time()));
  const Writer first = TRY(writers.find(inode.origin.writer));
  const bool new_job =
      !first.lives() && seconds_between(TRY(writers.find(writer)).started, first.last_seen) < 0.02;
  Timestamp written = inode.origin.written;
  for (const File* file : later) {
    if ((new_job && file->writer() == writer) || seconds_between(written, file->begun()) > pause)
      return written;
    written = std::max(written, file->written());
  }
  return wall_time();
}

// Versions the directory with the checkpoint as it is now. Zero if the directory keeps no versions.
Result<uint64_t> make_version(kv::Reader& reader, history::Versioner& versioner, InodeId directory,
                              const Checkpoint& checkpoint) {
  history::VersionPlan wanted{.versioned = {directory}, .reason = history::Reason::before_loss};
  if (checkpoint.directory)
    wanted.versioned.merge(TRY(history::changed_below(reader, checkpoint.directory->inode.id)));
  for (const File& file : checkpoint.files) {
    if (checkpoint.inner_path(file).starts_with("../"))
      wanted.versioned.insert(file.inode().place.directory);
  }
  if (TRY(history::Ancestry(reader).policy(directory)).keeps_nothing()) return 0;
  TRY(versioner.make(wanted));
  const std::optional<history::VersionRecord> version =
      TRY(history::newest_version(reader, directory));
  return version ? version->number : 0;
}

// The newest version, if the checkpoint has gained only temporary files since. Otherwise zero.
Result<uint64_t> version_that_has(const Context& context, InodeId directory, const Survey& now,
                                  const Checkpoint& checkpoint, const Scope& scope) {
  const auto is_staged = [](const Checkpoint* one) {
    return one->temporary || one->any_file([](const File& file) { return file.temporary; });
  };
  if (std::ranges::none_of(now.checkpoints(), is_staged)) return 0;
  auto version = TRY(history::newest_version(context.engine, directory));
  if (!version) return 0;
  const history::TreePin pin = TRY(context.pins.pin(*version));
  if (!pin) return 0;
  const auto files_of = [](const Survey& found, const Checkpoint& one) {
    std::map<std::string, std::pair<decltype(fs::Inode::content), Timestamp>> files;
    for (const File& file : one.files) {
      if (!file.temporary) files[file.path] = {file.inode().content, file.written()};
    }
    for (const Pointer& pointer : found.pointers)
      files[pointer.entry.name()] = {pointer.entry.inode.content,
                                     pointer.entry.inode.origin.written};
    return files;
  };
  const Survey then = TRY(survey(context, version->root, {}, scope));
  for (const Checkpoint* one : then.checkpoints()) {
    if (one->name == checkpoint.name && files_of(then, *one) == files_of(now, checkpoint))
      return version->number;
  }
  return 0;
}

// Whether the checkpoint is the remains of a recorded save that a job is still giving up.
Result<bool> is_being_given_up(const Series& series, const Checkpoint& checkpoint,
                               Writers& writers) {
  const std::optional<LastSave>& last = series.last_save;
  return last && seconds_between(last->record.changed, wall_time()) < kSoonSeconds &&
         last->is_partly_left_in(checkpoint) && TRY(writers.find(last->record.changer)).lives();
}

// The mark that the checkpoint's members have, or are to get.
uint64_t mark_for(const Checkpoint& checkpoint) {
  if (checkpoint.is_one_file() || checkpoint.unproven) return 0;
  if (!checkpoint.confirmed) return new_save_mark(checkpoint);
  return std::ranges::find_if(checkpoint.files, &File::is_member)->origin().save;
}

// Shards may lie in a directory inside the checkpoint, such as "step_10/model".
bool is_inner_shard(const Checkpoint& checkpoint, InodeId id) {
  const auto own = std::ranges::find(checkpoint.files, id, [](auto& f) { return f.inode().id; });
  if (own == checkpoint.files.end() || !checkpoint.directory) return false;
  std::vector<std::string> beside;
  for (const File& file : checkpoint.files) {
    if (file.inode().place.directory == own->inode().place.directory) beside.push_back(file.name());
  }
  return conventions::parts_among(beside, false).contains(own->name());
}

bool is_shard(const Checkpoint& checkpoint, InodeId id, bool under_way) {
  const auto other_tensors = [&](const File& file) {
    return file.tensors && file.part != File::Part::none && file.inode().id != id;
  };
  return checkpoint.any_file(other_tensors) &&
         (checkpoint.has_shards || under_way || is_inner_shard(checkpoint, id));
}

}  // namespace

bool SaveRecorder::before(Change change, WriterId writer, const fs::Inode& inode) {
  const Cancellation::Scope no_downloads(Cancellation::immediate());  // A save is waiting.
  Lock lock(mutex_);
  Result<bool> shard = try_before(change, writer, inode);
  if (shard.is(Errc::busy)) shard = try_before(change, writer, inode);
  if (!shard && !shard.is(Errc::not_found))
    log::warning("cannot record the save of inode {}: {}", inode.id.value, shard.error().message);
  return shard.value_or(false);
}

void SaveRecorder::before_removing_pointer(WriterId writer, const fs::Place& place) {
  const auto record = [&]() -> Status {
    kv::Engine& engine = context_.engine;
    if (!is_process(writer)) return {};
    const SaveRecord removal{.series = SaveRecord::series_of_pointer(place.name),
                             .version = TRY(make_version(engine, versioner_, place.directory, {})),
                             .name = place.name,
                             .changer = writer,
                             .changed = wall_time()};
    return engine.transact([&](kv::Transaction& transaction) -> Status {
      TRY(context_.writers.note(transaction, writer, place.directory));
      return save_record(transaction, place.directory, removal);
    });
  };
  if (const Status recorded = record(); !recorded)
    log::warning("cannot record the removal of a pointer: {}", recorded.error().message);
}

void SaveRecorder::forget() {
  Lock lock(mutex_);
  seen_.clear();
  newest_.clear();
  allowances_.clear();
}

bool SaveRecorder::may_list(InodeId directory) {
  Allowance& allowance = allowances_[directory];
  if (now() >= allowance.renewed_at) allowance = {kFreeListings, 0, after(kMemory)};
  allowance.entries += kEntriesPerChange;
  return allowance.surveys > 0 || allowance.entries > 0;
}

void SaveRecorder::charge(InodeId directory, uint64_t listed) {
  if (listed <= kSmallListing) return;
  Allowance& allowance = allowances_[directory];
  if (allowance.surveys == 0) {
    allowance.entries -= static_cast<int64_t>(listed);
  } else if (allowance.surveys-- == kFreeListings) {
    allowance.renewed_at = std::max(allowance.renewed_at, after(kRenewalPerEntry * listed));
  }
}

// Whether the inode, its parent or its grandparent is named as older than its series' newest save.
Result<bool> SaveRecorder::is_superseded(const fs::Inode& inode) {
  fs::Place place = inode.place;
  for (int level = 0; level < 3 && !newest_.empty(); ++level) {
    const conventions::Numbering numbering = conventions::numbering_of(place.name);
    const auto known = newest_.find({place.directory, numbering.series});
    if (known != newest_.end())
      return now() < known->second.until && numbering.order < known->second.order;
    if (place.directory == fs::kRoot) break;
    place = TRY(fs::load_inode(context_.engine, place.directory)).place;
  }
  return false;
}

Result<bool> SaveRecorder::try_before(Change change, WriterId writer, const fs::Inode& inode) {
  if (seen_.size() > kMaxSeen) seen_.clear();
  if (allowances_.size() > kMaxSeen) allowances_.clear();
  if (newest_.size() > kMaxSeen) newest_.clear();
  if (change == Change::removal && TRY(is_superseded(inode))) return false;
  const InodeId directory = inode.place.directory;
  const bool allowed = may_list(directory);
  const bool small = inode.is_file() && !may_hold_tensors(inode);
  // Any other small file matters only in a directory that is a checkpoint. "meta_5.json" may be the
  // first that a rotation removes of files side by side.
  const bool minor =
      small && (change != Change::removal || !conventions::suggests_closing(inode.place.name));
  for (const InodeId id : {inode.id, minor ? directory : InodeId()}) {
    const auto seen = seen_.find(id);
    if (seen == seen_.end() || now() >= seen->second.until) continue;
    if (id == directory) return false;
    if (seen->second.written == inode.origin.written && seen->second.content == inode.content &&
        (change != Change::overwrite || !seen->second.for_removal_only))
      return seen->second.shard;
  }
  kv::Reader& reader = context_.engine;
  if (!allowed || ((small || inode.is_directory()) &&
                   !TRY(may_be_checkpoint(reader, small ? directory : inode.id, inode.place.name))))
    return false;

  TRY(context_.live.commit_closed_files());
  uint64_t listed = 0;
  const auto enclosing = TRY(enclosing_checkpoint(context_, directory, listed));
  if (minor && !enclosing) {
    seen_[directory] = {.until = after(kMemory)};
    return false;
  }
  charge(directory, listed);
  if (enclosing && !may_list(enclosing->directory)) return false;
  // Reload the inode: its last write may only just have been committed.
  const fs::Inode now = TRY(fs::load_inode(reader, inode.id));
  return record(change, writer, now, enclosing.value_or(now.place));
}

void SaveRecorder::remember(const Checkpoint& checkpoint, bool for_removal_only) {
  for (const File& file : checkpoint.files) {
    if (file.temporary) continue;  // It is about to be a member of the next save.

    const bool shard = file.part != File::Part::none && !checkpoint.is_one_file() &&
                       is_shard(checkpoint, file.inode().id, true);
    seen_[file.inode().id] = {file.inode().content, file.origin().written, after(kMemory),
                              for_removal_only, shard};
  }
}

Status SaveRecorder::renew(InodeId directory, SaveRecord record, WriterId changer) {
  record.changer = changer;
  record.changed = wall_time();
  return context_.engine.transact([&](kv::Transaction& transaction) -> Status {
    TRY(context_.writers.note(transaction, changer, directory));
    return save_record(transaction, directory, record);
  });
}

Result<bool> SaveRecorder::record(Change change, WriterId writer, const fs::Inode& inode,
                                  const fs::Place& place) {
  kv::Engine& engine = context_.engine;
  const Entry holder = TRY(history::live_entry(engine, place.directory));
  const Scope scope{kNewestFew, place.name};
  Survey found = TRY(survey(context_, holder, {}, scope));
  charge(place.directory, found.listed);
  const auto holds = [&](const Checkpoint& one) {
    return has_file(one, inode.id) || (one.directory && one.name == place.name);
  };
  const auto series = std::ranges::find_if(
      found.series, [&](auto& one) { return std::ranges::any_of(one.checkpoints, holds); });
  if (series == found.series.end()) return false;
  Checkpoint& changed = *std::ranges::find_if(series->checkpoints, holds);
  const bool under_way = changed.state != State::complete;
  if (goes_on_from(changed, change, writer, inode)) {
    changed.state = State::complete;
    changed.unproven = false;
  }
  const bool ended = changed.state == State::complete && changed.ends_with_loss_of(inode);
  if (change != Change::move) before_loss_(place, ended ? changed.name : "");
  const Checkpoint* newest = series->newest_complete();
  if (newest != nullptr)
    newest_[{place.directory, newest->numbering.series}] = {newest->numbering.order,
                                                            after(kMemory)};

  // Rotating out an old save needs no record, but mark the newer one: it loses its comparison.
  const bool superseded = newest != nullptr && newest > &changed;
  const bool sound = (changed.state == State::complete || changed.unproven) && !changed.temporary;
  if (!sound || (change != Change::overwrite && superseded)) {
    if (superseded && !newest->confirmed && !newest->is_one_file()) {
      TRY(engine.transact(
          [&](auto& t) { return mark_members(t, place.directory, *newest, mark_for(*newest)); }));
    }
    if (superseded) remember(changed, true);
    return is_shard(changed, inode.id, under_way);
  }
  // Remains may look complete, but their record must not replace that of the whole save.
  if (change != Change::move && TRY(is_being_given_up(*series, changed, context_.writers))) {
    TRY(renew(place.directory, series->last_save->record, writer));
    remember(changed, false);
    return is_shard(changed, inode.id, false);
  }
  SaveRecord record{changed.numbering.series,
                    0,
                    changed.name,
                    !changed.unproven,
                    mark_for(changed),
                    TRY(end_of_save(changed, writer, inode, context_.writers)),
                    writer,
                    wall_time()};
  if (change == Change::overwrite && changed.directory && !conventions::is_step_name(changed.name))
    record.series = changed.name;
  for (File& file : changed.files) {
    if (file.origin().begun > record.until) file.part = File::Part::none;
  }
  if (change != Change::move)
    record.version = TRY(version_that_has(context_, place.directory, found, changed, scope));
  if (change != Change::move && record.version == 0)
    record.version = TRY(make_version(engine, versioner_, place.directory, changed));
  TRY(engine.transact([&](kv::Transaction& transaction) -> Status {
    if (record.save != 0) TRY(mark_members(transaction, place.directory, changed, record.save));
    TRY(context_.writers.note(transaction, writer, place.directory));
    // Auto-heal looks where a failed writer has written, which may be about to go.
    if (change == Change::removal) {
      for (const WriterId rank : changed.living_writers)
        TRY(context_.writers.note(transaction, rank, place.directory));
    }
    return record.version == 0 ? Status() : save_record(transaction, place.directory, record);
  }));
  if (change != Change::move) remember(changed, false);
  return is_shard(changed, inode.id, false);
}

}  // namespace ckptfs::checkpoints
