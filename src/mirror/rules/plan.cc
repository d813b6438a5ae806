#include "plan.h"

#include <algorithm>
#include <ranges>

#include "ckptfs/conventions/names.h"
#include "ckptfs/history/entry.h"
#include "mirror/save_names.h"
#include "rounds.h"
#include "save_verdict.h"

namespace ckptfs::mirror {
namespace {

using Action = Step::Action;
using conventions::Kind;

Step step_for(const Item& item) {
  return {item.is_gone() ? Action::remove : Action::copy, item.path, item.change};
}

std::string key_of(const Save& save) {
  const bool is_a_directory =
      save.owns_directory ||
      (!save.files.empty() && save.files[0].path.starts_with(save.path + "/"));
  return is_a_directory ? save.path + "/" : "/" + save.path;
}

class Planner {
 public:
  Planner(const Changes& changes, const StoredSaves& saves, Copier& copier, Stage stage)
      : changes_(changes), saves_(saves), copier_(copier), stage_(stage) {}

  Result<std::vector<Batch>> run() {
    // Backwards, so that a directory is removed after what it holds.
    for (const auto& [path, change] : changes_.pending | std::views::reverse)
      TRY(sort_out(TRY(item_of(path, change))));
    join_companions();
    std::vector<const Group*> groups;
    groups.reserve(groups_.size());
    for (const auto& [key, group] : groups_) groups.push_back(&group);
    std::ranges::stable_sort(groups, {}, first_write_of);
    for (const Group* group : groups) add(*group);
    for (const Item& pointer : pointers_) {
      if (!comes_early(pointer) && !TRY(names_what_is_missing(pointer)))
        add(pointer, Batch::Kind::pointer);
    }
    std::ranges::move(directory_removals_, std::back_inserter(batches_));
    std::ranges::stable_sort(batches_, {}, &Batch::kind);
    return std::move(batches_);
  }

 private:
  static Timestamp first_write_of(const Group* group) {
    std::optional<Timestamp> first;
    for (const Item& item : group->items) {
      if (const auto& file = item.change.file)
        first = std::min(first.value_or(file->modified), file->modified);
    }
    return first.value_or(Timestamp());
  }

  Result<Item> item_of(const std::string& path, const Change& change) {
    Item item{path, change, saves_.file_at(path)};
    bool is_same_file = change.file.has_value();  // As the stored one, for all that is known.
    if (const auto then = changes_.known.find(path); then != changes_.known.end()) {
      const std::optional<PlainFile>& before = then->second.file;
      if (before) item.stored_file = {before->size, before->modified};
      is_same_file = is_same_file && before && before->identity == change.file->identity;
    } else if (stage_ == Stage::abandoned) {
      if (const std::optional<fs::Inode> stored = TRY(copier_.find(path)))
        item.stored_file = {stored->size, stored->modified};
    }
    if (!item.has_tensors()) return item;
    item.usual_size = item.stored_file ? item.stored_file->size : saves_.size_of_one_like(path);
    if (change.file && change.file->is_file())
      item.is_half_written =
          TRY(is_half_written(item, is_same_file && item.is_member() && !change.was_truncated));
    return item;
  }

  // The surer it is that a death closed the file, the less of its end has to be as it was.
  Result<bool> is_half_written(const Item& item, bool may_be_in_place) {
    const Change& change = item.change;
    const bool may_yet_fail = stage_ == Stage::running &&
                              change.has_writer_that(JobWriter::End::none) &&
                              change.writes.size() == 1 && item.quiet() < kSlowExit;
    const bool has_failed =
        change.has_writer_that(JobWriter::End::failure) && change.failed_within(kSlowExit);
    if (!change.judged || (!item.may_be_cut(stage_) && !may_yet_fail && !has_failed)) return false;
    if (copier_.ends_in_a_hole(item.path, *change.file)) return true;
    const uint64_t length = has_failed && change.failed_within(kQuiet) ? 4 * kKiB : kMiB;
    return may_be_in_place && TRY(copier_.ends_as_stored(item.path, *change.file, length));
  }

  bool is_directory(const Item& item) const {
    if (item.change.file) return item.change.file->is_directory();
    const auto then = changes_.known.find(item.path);
    return then != changes_.known.end() && then->second.file && then->second.file->is_directory();
  }

  bool has_waited(const Item& item, Deadline::duration time) const {
    return stage_ != Stage::running || item.quiet() >= time;
  }

  Status sort_out(const Item& item) {
    const Kind kind = conventions::kind_of(name_of(item.path));
    if (is_directory(item)) return add_directory(item);
    if (kind == Kind::log) {
      add(item, Batch::Kind::other);
    } else if (is_temporary(item.path) && !item.is_gone()) {
      const bool is_large = item.change.file && item.change.file->size >= history::kLargeBytes;
      const bool is_remains = is_cut_off(stage_) && (is_large || item.has_tensors());
      if (has_waited(item, kPatience) && !is_remains) add(item, Batch::Kind::other);
    } else if (kind == Kind::marker && !item.is_gone()) {
      // It speaks of a save that the store does not have yet.
      if (!is_sound(saves_.marked_by(item.path)) || stage_ == Stage::succeeded)
        add(item, Batch::Kind::other);
    } else if (kind == Kind::pointer || kind == Kind::marker ||
               (item.change.file && item.change.file->is_link())) {
      pointers_.push_back(item);
    } else {
      const Save* save = saves_.holding(item.path);
      if (save == nullptr && !item.has_tensors()) save = saves_.of_the_same_step(item.path);
      const std::string key = save ? key_of(*save) : save_key(item.path, item.has_tensors());
      Group& group = groups_.try_emplace(key, Group{key}).first->second;
      if (save != nullptr) group.stored = save;
      group.items.push_back(item);
    }
    return {};
  }

  // A small file beside a save that is overwritten may be a part of it, whatever its name.
  void join_companions() {
    std::map<std::string_view, Group*> by_directory;
    for (auto& [key, group] : groups_) {
      if (!group.writes_tensors() || is_key_of_a_step(key)) continue;
      Group*& chosen = by_directory[parent_of(group.items[0].path)];
      if (chosen == nullptr || group.first() < chosen->first()) chosen = &group;
    }
    for (auto& [key, group] : groups_) {
      if (group.stored != nullptr || group.writes_tensors()) continue;
      for (const Item& item : std::exchange(group.items, {})) {
        const auto beside = by_directory.find(parent_of(item.path));
        // Not for ever, should that save never be finished.
        const bool joins = beside != by_directory.end() && !item.is_gone() &&
                           (stage_ == Stage::running ? now() : item.change.last) <
                               beside->second->last() + kPatience;
        (joins ? *beside->second : group).items.push_back(item);
      }
    }
    std::erase_if(groups_, [](const auto& one) { return one.second.items.empty(); });
  }

  // A save's directory comes with its files: an empty one would mislead a job that resumes.
  Status add_directory(const Item& item) {
    if (item.is_gone()) {
      if (has_waited(item, kQuiet))
        directory_removals_.push_back({Batch::Kind::removal, {step_for(item)}});
      return {};
    }
    if (!has_waited(item, kQuiet)) return {};
    bool is_of_a_save = is_temporary(item.path);
    for (std::string_view above = item.path; !above.empty(); above = parent_of(above))
      is_of_a_save = is_of_a_save || is_numbered_directory(above);
    const bool is_due =
        is_of_a_save ? has_waited(item, kPatience) && !is_cut_off(stage_) : has_waited(item, kRest);
    const std::optional<fs::Inode> stored = TRY(copier_.find(item.path));
    if (is_due || (stored && stored->is_directory()))
      batches_.push_back({Batch::Kind::other, {step_for(item)}});
    return {};
  }

  void add(const Item& item, Batch::Kind kind) {
    if (judge_small_file(item, stage_) == Verdict::take)
      batches_.push_back({kind, {step_for(item)}});
  }

  void add(const Group& group) {
    const bool writes_tensors = group.writes_tensors();
    if (judge_save(group, stage_, now() - changes_.last_save()) == Verdict::withhold) {
      if (writes_tensors && (stage_ != Stage::running || now() < group.last() + kPatience))
        withheld_.push_back(&group);
      return;
    }
    const bool is_remains = group.stored != nullptr && !is_sound(group.stored);
    const Batch::Kind removal = is_remains ? Batch::Kind::removal_of_remains : Batch::Kind::removal;
    Batch batch{writes_tensors ? Batch::Kind::save : removal};
    std::vector<Step> small;
    for (const Item& item : group.items) {
      if (item.is_gone() || (writes_tensors && item.has_tensors())) {
        if (item.change.was_looked_at) batch.steps.push_back(step_for(item));
        if ((is_cut_off(stage_) || item.change.failed_within(kPatience)) && item.is_torn(stage_))
          batch.steps.back().action = Action::put_placeholder;
      } else if (judge_small_file(item, stage_) == Verdict::take) {
        (writes_tensors ? batch.steps : small).push_back(step_for(item));
      }
    }
    const auto as_written = [](const Step& step) {
      const Change& change = step.change;
      return std::tuple(step.action != Action::remove,
                        change.file ? change.file->modified : Timestamp(),
                        change.writes.empty() ? 0 : change.writes.back().number);
    };
    std::ranges::sort(batch.steps, {}, as_written);
    std::ranges::sort(small, {}, as_written);
    if (!batch.steps.empty()) batches_.push_back(std::move(batch));
    for (Step& step : small) batches_.push_back({Batch::Kind::other, {std::move(step)}});
  }

  // Whether it may name a save that the store does not have yet.
  bool comes_early(const Item& pointer) const {
    if (pointer.is_gone() && is_cut_off(stage_) &&
        conventions::kind_of(name_of(pointer.path)) == Kind::pointer)
      return true;  // It was about to be made again.
    return stage_ != Stage::succeeded && std::ranges::any_of(withheld_, [&](const Group* group) {
             return is_within(group->items[0].path, parent_of(pointer.path)) &&
                    group->first() <= pointer.change.last;
           });
  }

  // A save may have been rotated away before it was read. A pointer of an unknown style names
  // nothing that can be found, and is taken as it comes.
  Result<bool> names_what_is_missing(const Item& pointer) {
    const std::optional<fs::Inode> stored = TRY(copier_.find(pointer.path));
    if (stage_ == Stage::succeeded || !pointer.change.file || !stored) return false;
    const std::string_view directory = parent_of(pointer.path);
    if (saves_.named_by(directory, TRY(copier_.stored_text(*stored))) == nullptr) return false;
    const Save* const save = saves_.named_by(directory, copier_.plain_text(pointer.path));
    const auto changing = save == nullptr ? groups_.end() : groups_.find(key_of(*save));
    return save == nullptr || (changing != groups_.end() && changing->second.last() != Deadline());
  }

  const Changes& changes_;
  const StoredSaves& saves_;
  Copier& copier_;
  const Stage stage_;
  std::map<std::string, Group> groups_;
  std::vector<Item> pointers_;  // And links, and markers that have gone.
  std::vector<const Group*> withheld_;
  std::vector<Batch> batches_;
  std::vector<Batch> directory_removals_;
};

}  // namespace

Result<std::vector<Batch>> plan(const Changes& changes, const StoredSaves& saves, Copier& copier,
                                Stage stage) {
  return Planner(changes, saves, copier, stage).run();
}

}  // namespace ckptfs::mirror
