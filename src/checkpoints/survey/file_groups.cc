#include "file_groups.h"

#include "directories.h"

namespace ckptfs::checkpoints {
namespace {

using conventions::final_of;
using Order = std::vector<uint64_t>;

// The groups of one pattern of names, such as "optimizer-#.pt".
struct Pattern {
  std::map<Order, Checkpoint*> groups;
  Pattern* leader = nullptr;  // The union-find parent; null for a root.

  const Checkpoint& any() const { return *groups.begin()->second; }
  Pattern& root() {
    Pattern* top = this;
    while (top->leader != nullptr) top = top->leader;
    return leader == nullptr ? *this : *(leader = top);
  }
  void join(Pattern& other) {
    if (&root() != &other.root()) root().leader = &other.root();
  }
};
using Patterns = std::map<std::string, Pattern>;

std::string stem_of(const std::string& name) { return name.substr(0, name.rfind('.')); }
bool is_companion(const Checkpoint& group) { return conventions::is_companion_name(group.name); }
bool is_settings(const File& file) {
  return conventions::is_settings_name(final_of(file.name())) &&
         file.inode().size < history::kLargeBytes;
}

std::vector<Checkpoint> group_by_names(const std::vector<Entry>& entries) {
  std::vector<std::string> names;
  for (const Entry& entry : entries) {
    const Kind kind = conventions::kind_of(entry.name());
    if (entry.inode.is_file() && kind != Kind::download && !is_pointer(entry) &&
        (may_hold_tensors(entry.inode) || kind == Kind::closing))
      names.push_back(entry.name());
  }
  const auto group_of = conventions::group_files(names);
  std::map<std::string, Checkpoint> by_name;
  for (const Entry& entry : entries) {
    if (const auto found = group_of.find(entry.name()); found != group_of.end())
      by_name[found->second].files.emplace_back(entry.name(), entry);
  }
  std::vector<Checkpoint> groups;
  for (auto& [name, group] : by_name) {
    if (!group.any_file([](auto& file) { return may_hold_tensors(file.inode()); })) continue;
    name_checkpoint(group, name, name);
    group.has_shards = name.find('*') != name.npos;
    const auto model = std::ranges::find_if(group.files, [&](const File& file) {
      return file.name() == group.name || conventions::is_main_file_name(file.name());
    });
    const std::string& first = (model == group.files.end() ? group.files[0] : *model).name();
    group.load_path = conventions::load_name(group.temporary ? first : final_of(first));
    groups.push_back(std::move(group));
  }
  return groups;
}

// Joins optimizer state to the weights with the same stem, or else to the only weights that fit.
void join_companions(Patterns& patterns) {
  using Slot = std::pair<conventions::Role, size_t>;
  const auto slot_of = [](const Pattern& one) {
    return Slot(one.any().role, one.any().numbering.order.size());
  };
  std::map<std::string, Pattern*> by_stem;
  std::map<Slot, std::vector<Pattern*>> by_slot;
  for (auto& [series, pattern] : patterns) {
    if (is_companion(pattern.any())) continue;
    by_stem[stem_of(series)] = &pattern;
    by_slot[slot_of(pattern)].push_back(&pattern);
  }
  for (auto& [series, pattern] : patterns) {
    if (!is_companion(pattern.any())) continue;
    const std::vector<Pattern*>& fitting = by_slot[slot_of(pattern)];
    Pattern* weights = by_stem[stem_of(series)];
    if (weights == nullptr && fitting.size() == 1) weights = fitting[0];
    if (weights != nullptr) pattern.join(*weights);
  }
}

// The steps of each pattern, by its name less any shard count: that changes with the ranks.
using Steps = std::map<std::string, std::set<Order>>;

// Ignores the oldest and the newest step, which may be partly deleted or partly written.
bool have_the_same_steps(const Pattern& a, const Pattern& b, const Steps& steps) {
  const auto covers = [&](const Pattern& all, const Pattern& some) {
    const std::set<Order>& had = steps.at(conventions::without_count(some.any().numbering.series));
    return all.groups.size() < 3 || std::all_of(
                                        std::next(all.groups.begin()), std::prev(all.groups.end()),
                                        [&](auto& group) { return had.contains(group.first); });
  };
  return covers(a, b) && covers(b, a);
}

// Without numbers, files that were written together only once may have nothing else in common.
Result<bool> are_one_save(const File& earlier, const File& later, bool once_suffices,
                          Writers& writers) {
  if (!is_process(later.writer()) || earlier.writer() != later.writer() ||
      seconds_between(earlier.written(), later.begun()) > kTogetherSeconds)
    return false;
  return once_suffices || (earlier.inode().overwrote && later.inode().overwrote) ||
         TRY(writers.find(later.writer())).lives();
}

// When each process last began a small file such as "DONE".
std::map<WriterId, Timestamp> closings_in(const std::vector<Entry>& entries) {
  std::map<WriterId, Timestamp> closings;
  for (const Entry& entry : entries) {
    const fs::Origin& origin = entry.inode.origin;
    if (entry.inode.is_file() && !may_hold_tensors(entry.inode) &&
        conventions::suggests_closing(entry.name()))
      closings[origin.writer] = std::max(closings[origin.writer], origin.begun);
  }
  return closings;
}

Status join_by_writers(Patterns& patterns, const std::map<WriterId, Timestamp>& closings,
                       Writers& writers, bool recorded) {
  const auto is_closed = [&](const File& file) {
    const auto found = closings.find(file.writer());
    return found != closings.end() && found->second >= file.begun() &&
           seconds_between(file.written(), found->second) < kTogetherSeconds;
  };
  using Written = std::pair<const File*, Pattern*>;
  // An average is saved each time and a "best" only at times, though both are copies.
  using Purpose = std::pair<conventions::Role, bool>;
  std::map<std::pair<Purpose, Order>, std::vector<Written>> by_step;
  std::map<std::tuple<uint64_t, Purpose, Order>, Pattern*> by_save;
  Steps steps;
  for (auto& [series, pattern] : patterns) {
    std::set<Order>& own = steps[conventions::without_count(series)];
    for (const auto& [order, group] : pattern.groups) {
      own.insert(order);
      const File& file = group->files[0];
      if (conventions::is_evaluation_name(file.name())) continue;
      const Purpose purpose(group->role, file.name().find("best") != std::string::npos);
      by_step[{purpose, order}].emplace_back(&file, &pattern);
      for (const uint64_t save : {file.origin().save, file.origin().replaces}) {
        if (save != 0)
          pattern.join(*by_save.emplace(std::tuple(save, purpose, order), &pattern).first->second);
      }
    }
  }
  for (auto& [step, files] : by_step) {
    std::ranges::sort(files, {},
                      [](auto& one) { return std::pair(one.first->writer(), one.first->begun()); });
    for (size_t i = 1; i < files.size(); ++i) {
      Pattern &earlier = *files[i - 1].second, &later = *files[i].second;
      const bool once_suffices = recorded || !step.second.empty() || is_closed(*files[i].first);
      if (&earlier.root() != &later.root() &&
          TRY(are_one_save(*files[i - 1].first, *files[i].first, once_suffices, writers)) &&
          have_the_same_steps(earlier, later, steps))
        later.join(earlier);
    }
  }
  return {};
}

// The first weights give a joined checkpoint its name, and its series.
void merge_joined(Patterns& patterns) {
  std::map<Pattern*, std::vector<std::string>> joined;
  const auto rank_of = [](const Checkpoint& group) {
    return is_companion(group) ? 2 : conventions::suggests_weights(group.name) ? 0 : 1;
  };
  for (const int rank : {0, 1, 2}) {
    for (auto& [series, pattern] : patterns) {
      if (rank_of(pattern.any()) == rank) joined[&pattern.root()].push_back(series);
    }
  }
  for (const auto& [root, all_series] : joined) {
    std::map<Order, Checkpoint*> by_order;
    for (size_t i = 0; i < all_series.size() && all_series.size() > 1; ++i) {
      for (const auto& [order, group] : patterns.at(all_series[i]).groups) {
        Checkpoint& whole = *by_order.emplace(order, group).first->second;
        whole.numbering.series = all_series[0];
        whole.patterns.insert(all_series[i]);
        if (&whole == group) continue;
        whole.has_shards = whole.has_shards || group->has_shards;
        std::ranges::move(std::exchange(group->files, {}), std::back_inserter(whole.files));
      }
    }
  }
}

// Moves a temporary file into the checkpoint of several files whose member it is to replace.
void add_staged_files(std::vector<Checkpoint>& groups) {
  std::map<std::string, Checkpoint*> by_file;
  for (Checkpoint& group : groups) {
    if (group.temporary || group.files.size() < 2) continue;
    for (const File& file : group.files) by_file[file.path] = &group;
  }
  for (Checkpoint& group : groups) {
    const auto found = by_file.find(final_of(group.name));
    if (group.temporary && found != by_file.end())
      std::ranges::move(std::exchange(group.files, {}), std::back_inserter(found->second->files));
  }
}

// Whether a small file was written with the group's tensors, in this save or the previous one.
bool comes_with(const Checkpoint& group, const fs::Origin& small) {
  return group.any_file([&](const File& file) {
    if (mark_of(small) != 0 && mark_of(small) == mark_of(file.origin())) return true;
    return is_process(small.writer) && file.writer() == small.writer &&
           (!group.numbering.order.empty() ||
            (small.begun >= file.begun() &&
             seconds_between(file.written(), small.begun) < kTogetherSeconds));
  });
}

// "meta_100.json" beside "model_100.pt", and "DONE" beside "model.pt".
void add_small_files(std::vector<Checkpoint>& groups, const std::vector<Entry>& entries) {
  std::map<Order, Checkpoint*> by_order;
  for (Checkpoint& group : groups) {
    if (group.temporary || group.role < conventions::Role::plain) continue;
    const auto [slot, first] = by_order.emplace(group.numbering.order, &group);
    if (!first) slot->second = nullptr;
  }
  for (const Entry& entry : entries) {
    const std::string& name = entry.name();
    if (!entry.inode.is_file() || may_hold_tensors(entry.inode) ||
        conventions::kind_of(name) != Kind::other || conventions::is_evaluation_name(name))
      continue;
    const auto found = by_order.find(conventions::numbering_of(final_of(name)).order);
    if (found != by_order.end() && found->second != nullptr &&
        (conventions::is_step_name(name) || conventions::suggests_closing(name)) &&
        comes_with(*found->second, entry.inode.origin))
      found->second->files.emplace_back(name, entry);
  }
}

}  // namespace

Result<std::vector<Checkpoint>> group_files(const std::vector<Entry>& entries, Writers& writers,
                                            bool recorded) {
  std::vector<Checkpoint> groups = group_by_names(entries);
  Patterns patterns;
  for (Checkpoint& group : groups) {
    if (!group.temporary && group.role != conventions::Role::scratch)
      patterns[group.numbering.series].groups.emplace(group.numbering.order, &group);
  }
  join_companions(patterns);
  TRY(join_by_writers(patterns, closings_in(entries), writers, recorded));
  merge_joined(patterns);
  add_staged_files(groups);
  // Drops those that were emptied, too.
  std::erase_if(groups, [](auto& group) { return std::ranges::all_of(group.files, is_settings); });
  add_small_files(groups, entries);
  return groups;
}

void add_groups(std::vector<Checkpoint> groups, std::vector<Checkpoint>& series) {
  const auto place_of = [](const Checkpoint& one) {
    return std::pair(one.numbering.order, one.temporary);
  };
  std::multimap<std::pair<Order, bool>, Checkpoint*> all;
  std::vector<Checkpoint> known = std::exchange(series, {});
  for (std::vector<Checkpoint>* some : {&known, &groups}) {
    for (Checkpoint& one : *some) all.emplace(place_of(one), &one);
  }
  for (const auto& [place, next] : all) {
    Checkpoint& group = *next;
    if (series.empty() || group.temporary || group.directory || series.back().directory ||
        place_of(series.back()) != place) {
      series.push_back(std::move(group));
      continue;
    }
    series.back().has_shards = series.back().has_shards || group.has_shards;
    series.back().patterns.merge(group.patterns);
    std::ranges::move(group.files, std::back_inserter(series.back().files));
  }
}

}  // namespace ckptfs::checkpoints
