#include <fnmatch.h>

#include <ranges>

#include "ckptfs/checkpoints/checkpoints.h"
#include "stats.h"

namespace ckptfs::checkpoints {
namespace {

using conventions::Role;

// How suitable a checkpoint is to resume from, worst first.
enum class Use { scratch, companion, backup, copy, plain, resumable };

struct Choice {
  std::string path;
  Use use = Use::plain;
  bool final = false;
  conventions::Numbering numbering;
  Timestamp time;
  bool own_time = true;  // False if `time` comes from a copied file.
  Checkpoint checkpoint;
};

Use use_of(Role role, Use otherwise) {
  return role == Role::scratch  ? Use::scratch
         : role == Role::backup ? Use::backup
         : role == Role::copy   ? Use::copy
                                : otherwise;
}

Choice choice_of(const Checkpoint& checkpoint, const std::string& directory) {
  const bool resumable = checkpoint.role > Role::plain || !checkpoint.numbering.order.empty() ||
                         checkpoint.any_file([](const File& file) {
                           return file.is_member() && conventions::is_companion_name(file.name());
                         });
  Choice choice{history::join_path(directory, checkpoint.load_path),
                use_of(checkpoint.role, resumable ? Use::resumable : Use::plain),
                checkpoint.role == Role::final, checkpoint.numbering, checkpoint.modified()};
  if (!checkpoint.directory && conventions::is_companion_name(checkpoint.name))
    choice.use = std::min(choice.use, Use::companion);
  choice.own_time = checkpoint.any_file(&File::has_own_times);
  choice.checkpoint = checkpoint;
  return choice;
}

// Whether `later`, written after `best`, is the better choice. Comparable epochs or steps decide.
bool supersedes(const Choice& later, const Choice& best) {
  if (later.use != best.use) return later.use > best.use;
  if (best.final && !later.final) return later.own_time;  // Training may have gone on.
  const conventions::Numbering &a = later.numbering, &b = best.numbering;
  if (later.final != best.final) return true;
  if (a.epoch && b.epoch && a.epoch != b.epoch) return a.epoch > b.epoch;
  return !a.step || !b.step || a.step >= b.step;
}

std::optional<Choice> best_of(std::vector<Choice> choices) {
  std::ranges::sort(choices, {}, [](const Choice& one) { return std::tie(one.time, one.path); });
  std::optional<Choice> best;
  for (Choice& choice : choices) {
    if (!best || supersedes(choice, *best)) best = std::move(choice);
  }
  return best;
}

// A job that keeps its last few saves as "ckpt_0" to "ckpt_2" overwrites them in turn.
constexpr uint64_t kLargestRing = 16;

bool has_few_numbers(const Series& series) {
  const conventions::Numbering& highest = series.checkpoints.back().numbering;
  return highest.order.size() == 1 && highest.order[0] < kLargestRing && !highest.epoch;
}

bool is_a_ring(const Series& series) {
  const auto overwrote_in_turn = [&](const Checkpoint& one) {
    return one.any_file([&](const File& file) {
      const auto by_the_same = [&](const Checkpoint& other) {
        return &other != &one &&
               other.any_file([&](const File& theirs) { return theirs.writer() == file.writer(); });
      };
      return file.tensors && file.inode().overwrote && is_process(file.writer()) &&
             std::ranges::any_of(series.checkpoints, by_the_same);
    });
  };
  // Or it renames each to the next number, and saves under 0. Steps may be copied in any order.
  const auto is_in_order = [](const Checkpoint& lower, const Checkpoint& higher) {
    return lower.modified() <= higher.modified() || !higher.any_file(&File::has_own_times);
  };
  const Checkpoint& lowest = series.checkpoints[0];
  const bool is_shifted =
      lowest.numbering.order == std::vector<uint64_t>{0} &&
      lowest.name.find("step") == std::string::npos &&
      std::ranges::adjacent_find(series.checkpoints, is_in_order) == series.checkpoints.end();
  return has_few_numbers(series) &&
         (is_shifted || std::ranges::any_of(series.checkpoints, overwrote_in_turn));
}

// Hugging Face's downloads. No job resumes from one.
bool is_a_hub_cache(std::string_view name) {
  return name.starts_with("models--") || name.starts_with("datasets--");
}

class Search {
 public:
  Search(const Context& context, const history::RequestContext& command, std::string pattern)
      : context_(context), command_(command), pattern_(std::move(pattern)) {}

  Result<std::optional<Choice>> below(const Entry& directory, const std::string& path, int depth) {
    const Timestamp restart = TRY(restart_of(context_, directory));
    const auto lacks_a_choice = [&](const Survey& survey) {
      return !choose(survey, path, restart);
    };
    Survey here =
        TRY(survey_when_decided(context_, command_, directory, {kNewestFew}, lacks_a_choice));
    const auto is_unresolved = [&](const Series& series) {
      const Checkpoint* const newest = newest_of(series, path, restart);
      return newest == nullptr || newest->modified() < restart || has_few_numbers(series);
    };
    if (here.partial && std::ranges::any_of(here.series, is_unresolved))
      here = TRY(survey(context_, directory, command_.access, {}));
    std::optional<Choice> best = choose(here, path, restart);
    note_passed_over(here, path);
    if (best && best->use == Use::resumable) return best;

    here.series.clear();
    for (const Entry& inner : here.other_directories) {
      if (is_a_hub_cache(inner.name())) continue;
      too_deep = too_deep || depth == kMaxRunDepth;
      if (depth == kMaxRunDepth || !is_worth_entering(command_, inner)) continue;
      Result<std::optional<Choice>> searched =
          remembered_below(inner, history::join_path(path, inner.name()), depth + 1);
      if (searched.is(Errc::not_found)) continue;  // It was removed meanwhile.
      std::optional<Choice> found = TRY(std::move(searched));
      if (!found) continue;
      // Steps of different runs are not comparable. Anything in a directory "best" ranks as a copy.
      found->use = std::min(found->use, use_of(conventions::role_of(inner.name()), Use::resumable));
      const auto rank = [](const Choice& one) {
        return std::tuple(std::min(one.use, Use::plain), one.time, one.path);
      };
      const bool own =
          best && best->path.find('/', path.empty() ? 0 : path.size() + 1) == std::string::npos;
      if (!best || (own ? found->use > best->use : rank(*found) > rank(*best)))
        best = std::move(found);
    }
    return best;
  }

  void note_passed_over(const Survey& survey, const std::string& path) {
    for (const Series& series : survey.series) {
      for (const Checkpoint& one : series.checkpoints | std::views::reverse) {
        if (!matches(one, path) || (one.removed && one.state != State::unfinished)) continue;
        if (one.state == State::complete || passed_over.size() == Latest::kMaxPassedOver) break;
        passed_over.push_back(info_of(one, path));
      }
    }
  }

  bool matches(const Checkpoint& checkpoint, const std::string& directory) const {
    const auto fits = [&](const std::string& text) {
      return ::fnmatch(pattern_.c_str(), text.c_str(), 0) == 0;
    };
    const std::string& name =
        checkpoint.directory ? checkpoint.directory->name() : checkpoint.load_path;
    const std::string path = history::join_path(directory, checkpoint.load_path);
    return !excluded.contains(path) && (pattern_.empty() || fits(name) || fits(path));
  }

  std::set<std::string> excluded;
  std::vector<CheckpointInfo> passed_over;
  bool too_deep = false;

 private:
  // below(), cached by tree, because versions share most of their trees.
  Result<std::optional<Choice>> remembered_below(const Entry& directory, const std::string& path,
                                                 int depth) {
    if (directory.live) return below(directory, path, depth);
    const std::pair key(directory.tree.id, path);
    if (!by_tree_.contains(key)) by_tree_.emplace(key, TRY(below(directory, path, depth)));
    return by_tree_.at(key);
  }

  const Checkpoint* newest_of(const Series& series, const std::string& path,
                              Timestamp restart) const {
    const bool by_time = is_a_ring(series);
    const Checkpoint* newest = nullptr;
    for (const Checkpoint& one : series.checkpoints) {
      if (one.state != State::complete || !matches(one, path)) continue;
      if (newest != nullptr && one.modified() < restart && newest->modified() >= restart) continue;
      if (newest == nullptr || !by_time || one.modified() > newest->modified()) newest = &one;
    }
    return newest;
  }

  // The complete checkpoint that a pointer names. Null if the pointer is stale by two saves.
  const Checkpoint* named_by(const Pointer& pointer, const Survey& survey,
                             const std::string& path) const {
    const std::vector<const Checkpoint*> all = survey.checkpoints();
    const auto named = std::ranges::find_if(all, [&](const Checkpoint* one) {
      return one->state == State::complete && pointer.names(*one) && matches(*one, path);
    });
    if (!pointer.resumes || pointer.is_torn() || named == all.end()) return nullptr;
    const auto is_later = [&](const Checkpoint* one) {
      return one->state == State::complete && one->is_in_series_with(**named) &&
             one->numbering.order > (*named)->numbering.order &&
             one->modified() > pointer.entry.inode.modified;
    };
    return std::ranges::count_if(all, is_later) < 2 ? *named : nullptr;
  }

  std::optional<Choice> choose(const Survey& survey, const std::string& path,
                               Timestamp restart) const {
    std::vector<Choice> choices;
    for (const Pointer& pointer : survey.pointers) {
      if (const Checkpoint* named = pointer.resumes ? named_by(pointer, survey, path) : nullptr) {
        choices.push_back(choice_of(*named, path));
        choices.back().use = Use::resumable;
      }
    }
    if (!choices.empty()) return best_of(std::move(choices));
    for (const Series& series : survey.series) {
      if (const Checkpoint* newest = newest_of(series, path, restart))
        choices.push_back(choice_of(*newest, path));
    }
    // Do not fall back on an optimizer's state when the weights are incomplete.
    if (choices.size() < survey.series.size() && pattern_.empty())
      std::erase_if(choices, [](const Choice& one) { return one.use == Use::companion; });
    return best_of(std::move(choices));
  }

  const Context& context_;
  const history::RequestContext& command_;
  const std::string pattern_;
  std::map<std::pair<TreeId, std::string>, std::optional<Choice>> by_tree_;
};

bool is_not_finite(CheckpointInfo& listed) {
  const uint64_t count =
      listed.stats && listed.stats->has_diverged ? listed.stats->weights_not_finite : 0;
  if (count > 0)
    listed.reason =
        fmt::format("{} of its weights {} not finite", count, count == 1 ? "is" : "are");
  return count > 0;
}

Result<Latest> latest_below(const Context& context, const history::RequestContext& command,
                            const Entry& directory, const LatestOptions& options) {
  Latest latest;
  std::set<std::string> excluded;
  for (;;) {
    Search search(context, command, options.pattern);
    search.excluded = excluded;
    const std::optional<Choice> best = TRY(search.below(directory, "", 0));
    if (!best && search.too_deep)
      return fail(Errc::invalid,
                  "no complete checkpoint lies within {} levels; name a deeper directory",
                  kMaxRunDepth);
    if (best && options.finite) {
      CheckpointInfo listed = info_of(best->checkpoint, "");
      listed.path = best->path;
      listed.stats =
          TRY(SeriesStats(context, command).next(best->checkpoint, /*weights_only=*/true));
      if (is_not_finite(listed)) {
        excluded.insert(best->path);
        if (latest.passed_over.size() < Latest::kMaxPassedOver)
          latest.passed_over.push_back(listed);
        continue;
      }
      latest.unread = listed.stats->unread;
    }
    for (CheckpointInfo& one : search.passed_over) {
      if (!best || one.time >= best->time || one.state == State::damaged)
        latest.passed_over.push_back(std::move(one));
    }
    if (best) latest.path = best->path;
    return latest;
  }
}

}  // namespace

Result<Latest> Checkpoints::latest(const history::Request& request, const LatestOptions& options) {
  const history::RequestContext command(request);
  const Start start = TRY(start_of(*context_, command));
  if (!start.alone && start.only.empty())
    return latest_below(*context_, command, start.directory, options);
  Latest itself;
  const std::string name = TRY(command.entry()).name();
  const auto consider = [&](CheckpointInfo one) {
    if (!options.pattern.empty() && ::fnmatch(options.pattern.c_str(), name.c_str(), 0) != 0)
      return;
    itself.unread = one.stats.value_or(Stats()).unread;
    one.state == State::complete && !is_not_finite(one) ? void(itself.path = "")
                                                        : itself.passed_over.push_back(one);
  };
  TRY(list(request, consider, options.finite));
  return itself;
}

Result<std::map<uint64_t, std::string>> Checkpoints::latest_of_versions(
    const history::Request& request) {
  const Context& context = *context_;
  const history::RequestContext command(request);
  const InodeId directory = TRY(command.live_directory()).inode.id;
  Search search(context, command, "");
  std::map<uint64_t, std::string> found;
  for (history::VersionRecord& version :
       TRY(history::list_records(command.engine, kv::Table::version, directory))) {
    if (!is_worth_entering(command, version.root)) continue;
    const history::TreePin pin = TRY(context.pins.pin(version));
    if (!pin) continue;

    if (const std::optional<Survey> itself =
            TRY(survey_itself(context, version.root, command.access))) {
      if (itself->series[0].newest_complete() != nullptr) found[version.number] = "";
    } else if (const std::optional<Choice> best = TRY(search.below(version.root, "", 0))) {
      found[version.number] = best->path;
    }
  }
  return found;
}

}  // namespace ckptfs::checkpoints
