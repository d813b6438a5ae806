#include "checkpoints/saves/rotation.h"

#include <algorithm>
#include <map>

#include "checkpoints/survey/survey.h"
#include "ckptfs/checkpoints/file_policy.h"
#include "ckptfs/conventions/lineage.h"
#include "ckptfs/history/ancestry.h"
#include "ckptfs/history/tree.h"

namespace ckptfs::checkpoints {
namespace {

using conventions::final_of;
using history::Fate;
using history::Reason;
using history::VersionRecord;

// How far from a save its rotation may be, if its own job removes, and if another process does.
constexpr double kJobSeconds = 3600;
constexpr double kBystanderSeconds = 60;
// A removal that lacks only its repetition, or the end of the next save, waits this long for it.
constexpr double kLongestWaitSeconds = 86400;
// A directory that goes this often is a save, if its writer removes it or its name says so.
constexpr size_t kRemovalsOnOneHint = 4;
constexpr size_t kSuccessorsExamined = 3;
constexpr uint64_t kMostEntriesOfASave = 16384;

conventions::Numbering numbering_of(const Entry& entry) {
  const std::string name = final_of(entry.name());
  return entry.is_directory() ? conventions::numbering_of_directory(name)
                              : conventions::numbering_of(name);
}

// Tells shards apart, and the numbers that name an experiment.
std::string series_of(const Entry& entry) {
  if (conventions::role_of(entry.name()) == conventions::Role::scratch) return "a random name";
  const auto lineage = conventions::lineage_of(std::array{entry.name()});
  return lineage.value_or(conventions::Lineage()).series.substr(lineage ? 1 : 0) + " " +
         numbering_of(entry).series;
}

// "last.old" and "tmp-5" are names on a save's way in or out.
bool is_in_passing(const std::string& name) {
  return conventions::final_name(name) || conventions::role_of(name) <= conventions::Role::backup ||
         conventions::is_discard_name(name);
}

bool is_named_for_a_step(const Entry& entry) {
  return conventions::is_step_name(final_of(entry.name()));
}

// "latest", "ckpt" or "prev", but not "out".
bool suggests_a_save(const Entry& entry) {
  return conventions::role_of(entry.name()) == conventions::Role::last ||
         is_in_passing(entry.name());
}

// What was made after a removed entry, and may have replaced it.
struct Successor {
  Timestamp begun;
  Timestamp first_part_begun;
  Timestamp written;
  std::set<WriterId> writers;
  bool is_complete = false;
  bool is_checkpoint = false;
  bool has_tensors = false;
  bool is_a_run = false;        // It has logs, or steps.
  bool is_in_a_series = false;  // Of numbered checkpoints.
};

class Judge {
 public:
  Judge(const Context& context, Entry directory, const std::vector<VersionRecord>& removals)
      : context_(context), directory_(std::move(directory)) {
    for (const VersionRecord& record : removals) {
      if (!is_candidate(record)) continue;
      const std::string series = series_of(record.root);
      removed_[series].push_back(&record);
      begun_[series].insert(record.root.inode.origin.begun);
    }
  }

  bool is_candidate(const VersionRecord& record) const {
    return record.reason == Reason::removed && record.path == record.root.name() &&
           history::is_large(totals_of(record.root, files_));
  }

  Result<Fate> judge(const VersionRecord& record) {
    const Entry& entry = record.root;
    if (record.reason == Reason::overwritten)
      return Fate{Fate::Kind::superseded, series_of(entry) + entry.name(), TRY(is_whole(entry))};
    if (!is_candidate(record)) return Fate();

    const double waited = std::abs(seconds_between(entry.inode.changed, wall_time()));
    const std::string series = series_of(entry);
    const bool in_passing = is_in_passing(entry.name());
    const bool numbered = numbering_of(entry).series.find('#') != std::string::npos;
    const std::vector<Successor> successors = TRY(successors_of(record, series, in_passing));
    if (successors.empty() && is_named_for_a_step(directory_)) return judge_part(record, waited);
    const auto any = [&](const auto& test) { return std::ranges::any_of(successors, test); };
    const WriterId remover = record.removal->remover;
    const bool by_job = any(std::bind_front(is_by_job, std::cref(record)));
    // "rm -rf out" before a new run is no rotation, nor is "rm -rf runs/17".
    const bool is_a_save = !entry.is_directory() || is_named_for_a_step(entry) ||
                           any(&Successor::is_in_a_series) || suggests_a_save(entry);
    const bool by_time =
        is_a_save && any([&](auto& one) { return is_near(record, one, kBystanderSeconds); });
    if (!by_job && !by_time)
      return waiting_if(waited < (is_process(remover) ? kJobSeconds : kBystanderSeconds));
    if (!any(&Successor::is_complete)) return waiting_if(waited < kLongestWaitSeconds);

    const std::optional<uint64_t> step = step_of(entry);
    // A script rotates in order, so somebody has picked out this older one.
    if (!by_job && TRY(newest_superseded(series)) > entry.inode.origin.begun) return Fate();
    const Successor itself = TRY(examine(entry));
    const bool its_own = by_job && itself.writers.contains(remover);
    if (numbered && !its_own && is_one_of_many(record, series))
      return Fate{Fate::Kind::trash, "", TRY(is_whole(entry)), step};
    const bool rotating = TRY(newest_superseded(series)).has_value();
    bool sure = false;
    if (in_passing || (entry.is_directory() && !numbered)) {
      const int hints = (its_own ? 1 : 0) + (suggests_a_save(entry) ? 1 : 0);
      const bool repeated =
          hints > 0 && removed_[series].size() >= (hints == 2 ? 2 : kRemovalsOnOneHint);
      sure = (!itself.is_a_run || (in_passing && its_own)) &&
             ((by_job && any([](auto& one) { return one.is_complete && one.is_checkpoint; })) ||
              ((rotating || repeated) &&
               any([](auto& one) { return one.is_complete && one.has_tensors; })));
    } else {
      // "exp-2" and "data_2.bin" may just as well be things of their own.
      sure = !numbered || is_named_for_a_step(entry) ||
             (is_a_save && numbering_of(entry).series == "#") || rotating ||
             is_repeated(record, series);
    }
    if (!sure) return waiting_if(waited < kLongestWaitSeconds);
    return Fate{Fate::Kind::superseded, series, TRY(is_whole(entry)), step};
  }

 private:
  // A job may take the large parts out of its older saves, and leave the rest.
  Result<Fate> judge_part(const VersionRecord& record, double waited) {
    const std::string series = series_of(directory_);
    if (!above_) {
      above_ = std::make_unique<Judge>(
          context_, TRY(history::live_entry(context_.engine, directory_.inode.place.directory)),
          std::vector<VersionRecord>());
      above_->removed_[series];
    }
    for (const Entry& save : TRY(above_->live_in(series))) {
      if (!follows(save, directory_, false)) continue;
      const Successor successor = TRY(above_->examine(save));
      const auto is_alike = [&](const Entry& part) {
        return series_of(part) == series_of(record.root);
      };
      if (successor.is_complete && is_by_job(record, successor) &&
          std::ranges::any_of(TRY(children_of(context_.engine, save)), is_alike)) {
        return Fate{Fate::Kind::superseded, "/" + series + series_of(record.root),
                    TRY(is_whole(record.root)), step_of(directory_)};
      }
    }
    return waiting_if(is_process(record.removal->remover) && waited < kJobSeconds);
  }

  static std::optional<uint64_t> step_of(const Entry& entry) {
    const conventions::Numbering numbering = numbering_of(entry);
    return numbering.step ? numbering.step : numbering.epoch;
  }

  static bool is_by_job(const VersionRecord& record, const Successor& one) {
    const WriterId remover = record.removal->remover;
    return is_process(remover) && one.writers.contains(remover) &&
           is_near(record, one, kJobSeconds);
  }

  static Fate waiting_if(bool waits) { return {waits ? Fate::Kind::undecided : Fate::Kind::trash}; }

  static bool is_near(const VersionRecord& record, const Successor& one, double seconds) {
    const Timestamp removed = record.root.inode.changed;
    return seconds_between(removed, one.begun) <= seconds &&
           seconds_between(one.written, removed) <= seconds;
  }

  // The removals just before and after this one in its series, if they had the same remover. All
  // file tools count as one.
  std::vector<const VersionRecord*> neighbours_of(const VersionRecord& record,
                                                  const std::string& series) {
    const std::vector<const VersionRecord*>& all = removed_[series];
    const auto own = std::ranges::lower_bound(all, &record);
    std::vector<const VersionRecord*> found;
    if (own != all.begin()) found.push_back(own[-1]);
    if (own + 1 != all.end()) found.push_back(own[1]);
    std::erase_if(found,
                  [&](auto* other) { return other->removal->remover != record.removal->remover; });
    return found;
  }

  // Whether a save of the series was begun between the two removals.
  bool are_apart(const VersionRecord& a, const VersionRecord& b, const std::string& series) {
    const std::set<Timestamp>& begun = begun_[series];
    const auto next = begun.upper_bound(std::min(a.root.inode.changed, b.root.inode.changed));
    return next != begun.end() && *next < std::max(a.root.inode.changed, b.root.inode.changed);
  }

  // A rotation takes one save for each new one. Somebody who tidies up takes several.
  bool is_one_of_many(const VersionRecord& record, const std::string& series) {
    return std::ranges::any_of(neighbours_of(record, series), [&](const VersionRecord* other) {
      return std::abs(seconds_between(other->time, record.time)) < kBystanderSeconds &&
             !are_apart(record, *other, series);
    });
  }

  // When the series' newest superseded save was begun.
  Result<std::optional<Timestamp>> newest_superseded(const std::string& series) {
    if (!superseded_) {
      superseded_.emplace();
      for (const auto& one : TRY(history::list_records(context_.engine, kv::Table::superseded,
                                                       directory_.inode.id))) {
        std::optional<Timestamp>& newest = (*superseded_)[one.removal->series];
        newest = std::max(newest, std::optional(one.root.inode.origin.begun));
      }
    }
    return (*superseded_)[series];
  }

  // Whether the series has been seen to go "remove, save, remove".
  bool is_repeated(const VersionRecord& record, const std::string& series) {
    return std::ranges::any_of(neighbours_of(record, series),
                               [&](auto* other) { return are_apart(record, *other, series); });
  }

  Result<bool> is_whole(const Entry& entry) {
    if (!entry.is_directory())
      return !entry.inode.unfinished && !TRY(context_.files.of(entry.inode)).torn;
    const std::optional<Survey> itself = TRY(survey_itself(context_, entry, {}));
    return !itself || std::ranges::none_of(itself->checkpoints(), [](const Checkpoint* one) {
      return one->state == State::unfinished || one->state == State::damaged;
    });
  }

  // The live entries that may be saves, by series, newest first. All of them are under "" too.
  Result<std::span<const Entry>> live_in(const std::string& series) {
    if (live_.empty()) {
      live_[""];
      TRY(for_each_child(context_.engine, directory_, [&](const Entry& entry) {
        if (!entry.is_directory() && !history::is_large(totals_of(entry, files_))) return;
        if (conventions::final_name(entry.name())) return;
        if (const std::string its = series_of(entry); removed_.contains(its)) {
          live_[its].push_back(entry);
          begun_[its].insert(entry.inode.origin.begun);
        }
        live_[""].push_back(entry);
      }));
      for (auto& [name, entries] : live_)
        std::ranges::sort(entries, std::greater(),
                          [](auto& one) { return one.inode.origin.begun; });
    }
    const std::span<const Entry> all = live_[series];
    return all.first(std::min(all.size(), kSuccessorsExamined));
  }

  Result<std::vector<Successor>> successors_of(const VersionRecord& record,
                                               const std::string& series, bool in_passing) {
    Entry entry = record.root;
    // A save may be moved into a new temporary directory, to be removed with it.
    if (in_passing) entry.inode.origin.begun = TRY(examine(entry)).first_part_begun;
    std::vector<const Entry*> later;
    std::optional<Entry> namesake;
    if (in_passing || numbering_of(entry).series.find('#') != std::string::npos) {
      for (const Entry& one : TRY(live_in(in_passing ? "" : series))) later.push_back(&one);
    } else {
      namesake = TRY(child_of(context_.engine, directory_, entry.name()));
      if (namesake) later.push_back(&*namesake);
    }
    std::erase_if(later, [&](const Entry* one) { return !follows(*one, entry, in_passing); });
    // If nothing of the series lives, all of it was removed, and none of it by rotation.
    if (later.empty()) return std::vector<Successor>();
    const size_t most = later.size() + kSuccessorsExamined;
    for (const VersionRecord* other : removed_[series]) {
      if (later.size() < most && follows(other->root, entry, false)) later.push_back(&other->root);
    }
    std::vector<Successor> successors;
    for (const Entry* one : later) {
      if (!examined_.contains(one->inode.id)) examined_[one->inode.id] = TRY(examine(*one));
      successors.push_back(examined_[one->inode.id]);
    }
    return successors;
  }

  bool follows(const Entry& one, const Entry& removed, bool in_passing) const {
    if (in_passing && totals_of(removed, files_).tensor_files == 0) return false;
    const fs::Origin &later = one.inode.origin, &earlier = removed.inode.origin;
    if (later.begun <= earlier.begun) return false;
    // Another run's first step replaces nothing, but one job may keep its best whatever their step.
    return in_passing || (one.is_directory() == removed.is_directory() &&
                          (numbering_of(one).order >= numbering_of(removed).order ||
                           (is_process(later.writer) && later.writer == earlier.writer)));
  }

  Result<Successor> examine(const Entry& entry) {
    Successor successor{entry.inode.origin.begun, entry.inode.origin.begun};
    bool is_open = false;
    std::vector<Entry> parts = {entry};
    for (size_t next = 0; next < parts.size() && parts.size() < kMostEntriesOfASave; ++next) {
      const fs::Inode inode = parts[next].inode;
      successor.written = std::max(successor.written, inode.origin.written);
      successor.first_part_begun = std::min(successor.first_part_begun, inode.origin.begun);
      successor.writers.insert(inode.origin.writer);
      successor.has_tensors = successor.has_tensors || may_hold_tensors(inode);
      const std::string& name = inode.place.name;
      if (next > 0 && (conventions::is_step_name(name) || conventions::kind_of(name) == Kind::log))
        successor.is_a_run = true;
      is_open = is_open || inode.unfinished ||
                (entry.live && context_.live.writing(inode.id) == fs::Writing::unfinished);
      if (!inode.is_directory() || child_count(parts[next]) > kMostEntriesOfASave) continue;
      std::ranges::move(TRY(children_of(context_.engine, parts[next])), std::back_inserter(parts));
    }
    if (is_open) successor.written = wall_time();
    successor.is_complete = !is_open && (entry.live || TRY(is_whole(entry)));
    if (!entry.live) return successor;
    const Survey found = TRY(survey(context_, directory_, {}, {kNewestFew, entry.name()}));
    for (const Checkpoint* one : found.checkpoints()) {
      if (one->name != entry.name() &&
          !one->any_file([&](const File& file) { return file.path == entry.name(); }))
        continue;
      successor.is_checkpoint = true;
      successor.is_in_a_series = !one->numbering.order.empty();
      successor.is_complete = one->state == State::complete || one->unproven;
    }
    return successor;
  }

  const Context& context_;
  const history::FilePolicy files_ = file_policy();
  const Entry directory_;
  std::map<std::string, std::vector<const VersionRecord*>> removed_;  // By series, oldest first.
  std::map<std::string, std::vector<Entry>> live_;
  std::map<std::string, std::set<Timestamp>> begun_;  // Of the live and the removed.
  std::map<InodeId, Successor> examined_;
  std::unique_ptr<Judge> above_;
  std::optional<std::map<std::string, std::optional<Timestamp>>> superseded_;
};

}  // namespace

Result<std::vector<Fate>> judge_removals(const Context& context, InodeId directory,
                                         const std::vector<VersionRecord>& removals) {
  Result<Entry> holder = history::live_entry(context.engine, directory);
  // A directory that has just gone takes its removals with it.
  if (holder.is(Errc::not_found)) return std::vector(removals.size(), Fate{Fate::Kind::undecided});
  Judge judge(context, TRY(std::move(holder)), removals);
  std::vector<Fate> fates;
  std::map<std::pair<uint32_t, std::vector<uint64_t>>, Fate> by_step;
  for (const VersionRecord& record : removals) {
    // What cannot be judged is trash, so that damage does not hold up expiry.
    Result<Fate> fate = judge.judge(record);
    fates.push_back(fate.is(Errc::corrupt)     ? Fate()
                    : fate.is(Errc::not_found) ? Fate{Fate::Kind::undecided}
                                               : TRY(std::move(fate)));
    if (judge.is_candidate(record) && (fates.back().kind != Fate::Kind::trash || fates.back().step))
      by_step[{record.removal->thread, numbering_of(record.root).order}] = fates.back();
  }
  // "meta_100.json" shares the fate of "model_100.pt", if one thread removed both.
  for (size_t i = 0; i < removals.size() && !by_step.empty(); ++i) {
    const VersionRecord& record = removals[i];
    if (record.reason != Reason::removed || record.removal->thread == 0 ||
        judge.is_candidate(record))
      continue;
    const auto save = by_step.find({record.removal->thread, numbering_of(record.root).order});
    if (save == by_step.end() || save->first.second.empty()) continue;
    fates[i] = save->second;
    fates[i].series = series_of(record.root);
  }
  return fates;
}

}  // namespace ckptfs::checkpoints
