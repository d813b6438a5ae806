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
constexpr size_t kSuccessorsExamined = 3;
constexpr uint64_t kMostEntriesOfASave = 16384;

conventions::Numbering numbering_of(const Entry& entry) {
  const std::string name = final_of(entry.name());
  return entry.is_directory() ? conventions::numbering_of_directory(name)
                              : conventions::numbering_of(name);
}

// Tells shards apart, and the numbers that name an experiment.
std::string series_of(const Entry& entry) {
  const auto lineage = conventions::lineage_of(std::array{entry.name()});
  return lineage.value_or(conventions::Lineage()).series.substr(lineage ? 1 : 0) + " " +
         numbering_of(entry).series;
}

// "last.old" and "tmp-5" are names on a save's way in or out.
bool is_in_passing(const std::string& name) {
  return conventions::final_name(name) || conventions::role_of(name) <= conventions::Role::backup;
}

// "exp-2" and "data_2.bin" may just as well be things of their own.
bool is_named_for_a_step(const Entry& entry) {
  const std::string name = final_of(entry.name());
  return conventions::is_step_name(name) || name.find_first_not_of("0123456789") == name.npos;
}

// What was made after a removed entry, and may have replaced it.
struct Successor {
  Timestamp begun;
  Timestamp written;
  std::set<WriterId> writers;
  bool is_complete = false;
  bool is_checkpoint = false;
};

class Judge {
 public:
  Judge(const Context& context, Entry directory, const std::vector<VersionRecord>& removals)
      : context_(context), directory_(std::move(directory)) {
    for (const VersionRecord& record : removals) {
      if (is_candidate(record)) removed_[series_of(record.root)].push_back(&record);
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

    const WriterId remover = record.removal->remover;
    const double waited = std::abs(seconds_between(entry.inode.changed, wall_time()));
    const std::string series = series_of(entry);
    const bool in_passing = is_in_passing(entry.name());
    const std::vector<Successor> successors = TRY(successors_of(record, series, in_passing));
    const bool by_job = std::ranges::any_of(successors, [&](const Successor& one) {
      return is_process(remover) && one.writers.contains(remover) &&
             is_near(record, one, kJobSeconds);
    });
    // "rm -rf out" before a new run is no rotation, so an unnumbered directory needs more.
    const bool needs_job =
        in_passing || (entry.is_directory() && numbering_of(entry).order.empty());
    const bool by_time = !needs_job && !is_one_of_many(record, series, successors) &&
                         std::ranges::any_of(successors, [&](const Successor& one) {
                           return is_near(record, one, kBystanderSeconds);
                         });
    if (!by_job && !by_time)
      return waiting_if(waited < (is_process(remover) ? kJobSeconds : kBystanderSeconds));

    const bool replaced = std::ranges::any_of(successors, [&](const Successor& one) {
      return one.is_complete && (one.is_checkpoint || !needs_job);
    });
    const bool sure = in_passing || is_named_for_a_step(entry) ||
                      numbering_of(entry).series.find('#') == std::string::npos ||
                      TRY(is_repeated(record, series, successors));
    if (!replaced || !sure) return waiting_if(waited < kLongestWaitSeconds);
    const conventions::Numbering numbering = numbering_of(entry);
    return Fate{Fate::Kind::superseded, series, TRY(is_whole(entry)),
                numbering.step ? numbering.step : numbering.epoch};
  }

 private:
  static Fate waiting_if(bool waits) { return {waits ? Fate::Kind::undecided : Fate::Kind::trash}; }

  static bool is_near(const VersionRecord& record, const Successor& one, double seconds) {
    const Timestamp removed = record.root.inode.changed;
    return seconds_between(removed, one.begun) <= seconds &&
           seconds_between(one.written, removed) <= seconds;
  }

  // Whether a save was begun between the two removals.
  static bool are_apart(const VersionRecord& a, const VersionRecord& b,
                        const std::vector<Successor>& successors) {
    const auto [first, second] = std::minmax(a.root.inode.changed, b.root.inode.changed);
    return std::ranges::any_of(successors, [&, &first = first, &second = second](auto& one) {
      return first < one.begun && one.begun < second;
    });
  }

  // A rotation takes one save for each new one. Somebody who tidies up takes several.
  bool is_one_of_many(const VersionRecord& record, const std::string& series,
                      const std::vector<Successor>& successors) {
    return std::ranges::any_of(removed_[series], [&](const VersionRecord* other) {
      return other != &record && other->removal->thread == record.removal->thread &&
             std::abs(seconds_between(other->time, record.time)) < kBystanderSeconds &&
             !are_apart(record, *other, successors);
    });
  }

  // Whether the series has been seen to go "remove, save, remove".
  Result<bool> is_repeated(const VersionRecord& record, const std::string& series,
                           const std::vector<Successor>& successors) {
    if (!rotating_) {
      rotating_.emplace();
      for (const auto& one :
           TRY(history::list_records(context_.engine, kv::Table::superseded, directory_.inode.id)))
        rotating_->insert(one.removal->series);
    }
    return rotating_->contains(series) ||
           std::ranges::any_of(removed_[series], [&](const VersionRecord* other) {
             return other->removal->remover == record.removal->remover &&
                    are_apart(record, *other, successors);
           });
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
        if (const std::string its = series_of(entry); removed_.contains(its))
          live_[its].push_back(entry);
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
    const Entry& entry = record.root;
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
    return (in_passing || one.is_directory() == removed.is_directory()) &&
           one.inode.origin.begun > removed.inode.origin.begun;
  }

  Result<Successor> examine(const Entry& entry) {
    Successor successor{entry.inode.origin.begun};
    bool is_open = false;
    std::vector<Entry> parts = {entry};
    for (size_t next = 0; next < parts.size() && parts.size() < kMostEntriesOfASave; ++next) {
      const fs::Inode inode = parts[next].inode;
      successor.written = std::max(successor.written, inode.origin.written);
      successor.writers.insert(inode.origin.writer);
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
      successor.is_complete = one->state == State::complete || one->unproven;
    }
    return successor;
  }

  const Context& context_;
  const history::FilePolicy files_ = file_policy();
  const Entry directory_;
  std::map<std::string, std::vector<const VersionRecord*>> removed_;  // By series, oldest first.
  std::map<std::string, std::vector<Entry>> live_;
  std::map<InodeId, Successor> examined_;
  std::optional<std::set<std::string>> rotating_;  // The series that have a superseded save.
};

}  // namespace

Result<std::vector<Fate>> judge_removals(const Context& context, InodeId directory,
                                         const std::vector<VersionRecord>& removals) {
  Result<Entry> holder = history::live_entry(context.engine, directory);
  // A directory that has just gone takes its removals with it.
  if (holder.is(Errc::not_found)) return std::vector(removals.size(), Fate{Fate::Kind::undecided});
  Judge judge(context, TRY(std::move(holder)), removals);
  std::vector<Fate> fates;
  std::map<std::pair<WriterId, std::vector<uint64_t>>, Fate> by_step;
  for (const VersionRecord& record : removals) {
    // What cannot be judged is trash, so that damage does not hold up expiry.
    Result<Fate> fate = judge.judge(record);
    fates.push_back(fate.is(Errc::corrupt)     ? Fate()
                    : fate.is(Errc::not_found) ? Fate{Fate::Kind::undecided}
                                               : TRY(std::move(fate)));
    if (judge.is_candidate(record) && fates.back().kind != Fate::Kind::trash)
      by_step[{record.removal->remover, numbering_of(record.root).order}] = fates.back();
  }
  // "meta_100.json" shares the fate of "model_100.pt".
  for (size_t i = 0; i < removals.size() && !by_step.empty(); ++i) {
    const VersionRecord& record = removals[i];
    if (record.reason != Reason::removed || judge.is_candidate(record)) continue;
    const auto save = by_step.find({record.removal->remover, numbering_of(record.root).order});
    if (save == by_step.end() || save->first.second.empty()) continue;
    fates[i] = save->second;
    fates[i].series = series_of(record.root);
  }
  return fates;
}

}  // namespace ckptfs::checkpoints
