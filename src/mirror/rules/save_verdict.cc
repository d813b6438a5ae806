#include "save_verdict.h"

#include <algorithm>
#include <ranges>

#include "ckptfs/conventions/names.h"
#include "mirror/save_names.h"
#include "rounds.h"

namespace ckptfs::mirror {
namespace {

bool writes(const Item& item) { return !item.is_gone() && item.has_tensors(); }
bool is_occasional(std::string_view path) {
  const std::string_view name = name_of(path);
  return conventions::is_standalone_name(name) &&
         conventions::role_of(name) < conventions::Role::plain &&
         !conventions::is_companion_name(name) && !conventions::part_of(name);
}
Verdict take_if(bool is_due) { return is_due ? Verdict::take : Verdict::withhold; }

class Judge {
 public:
  Judge(const Group& group, Stage stage)
      : group_(group), stage_(stage), quiet_(now() - group.last()) {
    for (const Item& item : group.items) {
      by_path_[item.path] = &item;
      if (writes(item)) most_writes_ = std::max(most_writes_, item.change.writes.size());
    }
  }

  Verdict run(Deadline::duration idle) {
    if (stage_ == Stage::running && (quiet_ < kQuiet || any([&](auto& i) { return is_busy(i); })))
      return Verdict::withhold;
    if (!group_.writes_tensors()) return judge_without_tensors(idle);
    const bool overwrites = is_sound(group_.stored) &&
                            any([](auto& item) { return item.is_member() && item.has_tensors(); });
    const auto tears_a_member = [&](const Item& item) {
      return item.is_torn(stage_) && (item.is_member() || item.has_tensors());
    };
    if (overwrites && any(tears_a_member)) return Verdict::withhold;
    if (stage_ == Stage::succeeded && !has_a_failed_writer()) return Verdict::take;
    const Rounds rounds = rounds_of_tensors(overwrites);
    const bool rests = stage_ != Stage::running || quiet_ >= kRest;
    if (is_being_removed() && (stage_ != Stage::running || quiet_ < 5 * kRest))
      return Verdict::withhold;
    if (!overwrites && is_key_of_a_step(group_.key))
      return take_if(rests || rounds.end == Rounds::End::reached);
    if (rounds.end == Rounds::End::open)
      return take_if(quiet_ >= kPatience && (!overwrites || lacks_only_extras(rounds)));
    if (rounds.end == Rounds::End::once_idle && !rests) return Verdict::withhold;
    if (!overwrites || stage_ == Stage::found) return Verdict::take;
    if (may_be_of_a_skipped_save(rounds) && (stage_ != Stage::running || !rests))
      return Verdict::withhold;
    if (stage_ == Stage::abandoned && !have_the_times_of_one_save()) return Verdict::withhold;
    return take_if(small_files_agree(rounds) || (stage_ == Stage::running && quiet_ >= 5 * kRest));
  }

 private:
  template <class Test>
  bool any(const Test& test) const {
    return std::ranges::any_of(group_.items, test);
  }

  bool has_a_failed_writer() const {
    return any(
        [](auto& item) { return item.change.writer && item.change.failed_within(kPatience); });
  }

  bool is_busy(const Item& item) const {
    const Change& change = item.change;
    // A closing file is a moment younger than the tensors, and is to go in with them.
    if (!writes(item)) {
      return !item.is_gone() && most_writes_ > 0 && quiet_ < kRest &&
             item.change.writes.size() <= most_writes_ + 1 &&
             judge_small_file(item, stage_) == Verdict::withhold;
    }
    if (!change.judged || now() < change.not_before) return true;
    return (change.is_open || item.is_torn(stage_)) && quiet_ < kPatience;
  }

  // Whether a rotation has begun on it before it was read.
  bool is_being_removed() const {
    Deadline written;
    for (const Item& item : group_.items) {
      if (!item.is_gone() && !item.change.writes.empty())
        written = std::max(written, item.change.writes.back().begun);
    }
    return any([&](const Item& item) {
      const Change& change = item.change;
      return item.is_gone() && !change.writes.empty() && change.last > written &&
             (stage_ == Stage::running || change.failed_within(kRest));
    });
  }

  // A job may delete the only checkpoint to make room for the next, and write a counter first.
  Verdict judge_without_tensors(Deadline::duration idle) const {
    if (!is_sound(group_.stored)) return Verdict::take;
    if (group_.stored->may_be_resumed &&
        any([](auto& item) { return item.is_gone() && item.stored_file; }))
      return take_if(stage_ == Stage::running ? std::min(idle, quiet_) >= kPatience
                                              : !is_cut_off(stage_));
    const bool rewrites = any([](auto& item) { return !item.is_gone() && item.is_member(); });
    return take_if(stage_ != Stage::running || !rewrites || now() - group_.first() >= kRest);
  }

  std::vector<const Save::File*> stored_members(bool with_tensors) const {
    std::vector<const Save::File*> members;
    for (const Save::File& file : group_.stored->files) {
      if (file.is_member && file.has_tensors == with_tensors) members.push_back(&file);
    }
    std::ranges::sort(members, {}, &Save::File::modified);
    return members;
  }

  const Item* find(std::string_view path) const {
    const auto found = by_path_.find(path);
    return found == by_path_.end() ? nullptr : found->second;
  }

  Rounds rounds_of_tensors(bool overwrites) {
    std::map<uint64_t, Write> in_order;
    for (const Item& item : group_.items | std::views::filter(writes)) {
      for (const Change::Span& span : item.change.writes)
        in_order[span.number] = {item.path, span.begun, span.ended};
    }
    std::vector<Write> all;
    std::ranges::copy(std::views::values(in_order), std::back_inserter(all));
    if (!in_order.empty()) {
      first_write_ = in_order.begin()->first;
      last_write_ = in_order.rbegin()->first;
    }
    if (!overwrites) return find_rounds(all, {}, 0);
    std::vector<const Save::File*> members = stored_members(true);
    // "best" is saved only now and then.
    std::erase_if(members, [&](const Save::File* member) {
      return find(member->path) == nullptr && is_occasional(member->path);
    });
    std::set<std::string_view> expected;
    for (const Save::File* member : members) {
      const Item* const item = find(member->path);
      if (item == nullptr || !item->is_gone()) expected.insert(member->path);
    }
    return find_rounds(all, expected, members.size());
  }

  // Whether the files that were not rewritten may be written only once, like a reference model.
  bool lacks_only_extras(const Rounds& rounds) const {
    const auto is_missed = [&](const Save::File* member) {
      const std::string_view name = name_of(member->path);
      return find(member->path) == nullptr &&
             (conventions::part_of(name) || conventions::is_companion_name(name) ||
              conventions::is_bare_weights_name(name));
    };
    return stage_ == Stage::running && rounds.count == 1 && !has_a_failed_writer() &&
           std::ranges::none_of(stored_members(true), is_missed);
  }

  // With the writes unseen, the only signs of files from two saves are another order, and a gap.
  bool have_the_times_of_one_save() const {
    std::vector<std::pair<Timestamp, Timestamp>> times;  // Of the stored file, and the plain one.
    for (const Save::File* member : stored_members(true)) {
      const Item* const item = find(member->path);
      if (item != nullptr && item->change.file)
        times.emplace_back(member->modified, item->change.file->modified);
    }
    if (times.size() < 2) return true;
    std::ranges::sort(times);
    if (!std::ranges::is_sorted(std::views::values(times))) return false;
    const double stored_span = seconds_between(times.front().first, times.back().first);
    const double span = seconds_between(times.front().second, times.back().second);
    // Saves in quick succession leave no gap to go by, and the stored one is then nearly as good.
    const double later = seconds_between(times.back().first, times.front().second);
    return span < 2 * stored_span + kRest.count() && later >= 5 * kRest.count();
  }

  // Whether a small file lies between two saves, and so may close the one rather than open the
  // other.
  bool may_be_of_a_skipped_save(const Rounds& rounds) const {
    return rounds.count > 1 && any([&](const Item& item) {
             const std::vector<Change::Span>& spans = item.change.writes;
             return !item.has_tensors() && !item.is_gone() && spans.size() + 1 >= rounds.count &&
                    spans.back().number > first_write_ && spans.back().number < last_write_;
           });
  }

  // False if a file that closes each save is yet to come, or one that opens it has come again.
  bool small_files_agree(const Rounds& rounds) const {
    const std::vector<const Save::File*> tensors = stored_members(true);
    if (tensors.empty()) return true;
    const auto trailed = [&](Timestamp time) { return time > tensors.back()->modified; };
    for (const Save::File* member : stored_members(false)) {
      if (trailed(member->modified) && find(member->path) == nullptr && rounds.count == 1)
        return false;
    }
    return !any([&](const Item& item) {
      const std::vector<Change::Span>& spans = item.change.writes;
      if (item.has_tensors() || !item.stored_file || spans.empty()) return false;
      const Timestamp then = item.stored_file->modified;
      // A file that is written for its own sake has not been written in step with the saves.
      if (!item.is_member() && (spans.size() > rounds.count + 1 || spans.size() + 1 < rounds.count))
        return false;
      if (spans.back().number < last_write_)
        return trailed(then) && (item.is_member() || rounds.count > 1);
      return then < tensors.front()->modified &&
             (spans.size() == rounds.count + 1 || stage_ == Stage::abandoned);
    });
  }

  const Group& group_;
  const Stage stage_;
  const Deadline::duration quiet_;
  std::map<std::string_view, const Item*> by_path_;
  size_t most_writes_ = 0;  // Of one file of tensors.
  uint64_t first_write_ = 0;
  uint64_t last_write_ = 0;
};

}  // namespace

bool Group::writes_tensors() const { return std::ranges::any_of(items, writes); }

Deadline Group::first() const {
  Deadline first = Deadline::max();
  for (const Item& item : items) first = std::min(first, item.change.first);
  return first;
}

Deadline Group::last() const {
  Deadline last;
  for (const Item& item : items) {
    if (item.is_gone() || item.has_tensors()) last = std::max(last, item.change.last);
  }
  return last;
}

Verdict judge_save(const Group& group, Stage stage, Deadline::duration idle) {
  return Judge(group, stage).run(idle);
}

}  // namespace ckptfs::mirror
