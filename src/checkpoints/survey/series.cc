#include "series.h"

#include <ranges>

#include "members.h"
#include "verdict.h"

namespace ckptfs::checkpoints {
namespace {

bool job_went_on(const Checkpoint& from, const Checkpoint& to) {
  std::set<WriterId> writers;
  for (const File& file : from.files) {
    if (file.is_member() && is_process(file.writer())) writers.insert(file.writer());
  }
  // A rank that is ahead of the others, or a file staged for `from`, does not count as going on.
  const Timestamp written = from.written();
  const auto goes_on = [&](const fs::Origin& origin) {
    return writers.contains(origin.writer) && origin.begun >= written;
  };
  if (to.numbering.order <= from.numbering.order) return false;
  return (to.directory && goes_on(to.directory->inode.origin)) ||
         to.any_file([&](const File& file) { return goes_on(file.origin()); });
}

// A rotation may delete the last checkpoint and fail before it has begun the next. Other files are
// deleted all the time, so this is only for what is named as a checkpoint.
void add_if_removed(Series& series) {
  const Checkpoint& last = series.last_save->checkpoint;
  const bool followed = std::ranges::any_of(series.checkpoints, [&](const Checkpoint& one) {
    return !one.temporary && (one.numbering.order >= last.numbering.order || one.name == last.name);
  });
  const bool named = !last.is_one_file() || conventions::is_step_name(last.name) ||
                     last.role == conventions::Role::last ||
                     !conventions::classify({last.name}).framework.empty();
  if (followed || !named) return;
  Checkpoint gone = last;
  gone.files.clear();
  gone.directory.reset();
  gone.confirmed = false;
  gone.removed = true;
  const auto place = std::ranges::lower_bound(series.checkpoints, gone.numbering.order, {},
                                              [](auto& one) { return one.numbering.order; });
  series.checkpoints.insert(place, std::move(gone));
}

void drop_bystanders(Series& series) {
  const bool any_tensors =
      series.last_save || std::ranges::any_of(series.checkpoints, &Checkpoint::holds_tensors);
  std::erase_if(series.checkpoints, [&](const Checkpoint& one) {
    if (one.holds_tensors()) return false;
    if (one.state == State::complete || one.state == State::doubtful) return true;
    // It holds no tensors, so only names and context can show that it is a broken checkpoint.
    const bool named =
        one.any_file([](const File& file) { return file.tensors && file.inode().overwrote; });
    const bool in_series = any_tensors && (series.last_save || !one.numbering.order.empty());
    const bool just_begun = one.owns_directory && one.recognised && one.a_writer_failed;
    return !named && !in_series && !just_begun;
  });
}

// A file that the saves share is of use only to the save that wrote it.
void doubt_those_before_shared_files(Series& series) {
  const File* spoiled = nullptr;
  for (Checkpoint& one : series.checkpoints | std::views::reverse) {
    if (spoiled != nullptr && one.state == State::complete) {
      one.state = State::doubtful;
      one.reason = spoiled->path + " belongs to a later save";
    }
    for (const File& file : one.files) {
      const bool shared = file.tensors && one.inner_path(file).starts_with("../");
      if (shared && one.state != State::complete) spoiled = &file;
    }
  }
}

}  // namespace

const Checkpoint* Series::newest_complete() const {
  for (const Checkpoint& one : checkpoints | std::views::reverse) {
    if (one.state == State::complete) return &one;
  }
  return nullptr;
}

Result<bool> was_displaced_by(const LastSave& last, const Checkpoint& save, Writers& writers) {
  std::set<WriterId> job = {last.record.changer};
  for (const File& file : last.checkpoint.files) {
    if (file.is_member() && is_process(file.writer())) job.insert(file.writer());
  }
  const bool same_name = last.is_past_of(save);
  Timestamp begun = save.directory ? save.directory->inode.origin.begun : wall_time();
  for (const File& file : save.files) {
    if (job.contains(file.writer()) || (same_name && file.inode().overwrote)) return true;
    begun = std::min(begun, file.begun());
  }
  if (save.removed || begun <= last.record.changed ||
      (save.directory && job.contains(save.directory->inode.origin.writer)))
    return true;
  const Writer changer = TRY(writers.find(last.record.changer));
  return seconds_between(last.record.changed, begun) < kSoonSeconds &&
         (changer.lives() || changer.last_seen >= begun);
}

Status judge_series(Series& series, std::span<const Pointer> pointers, Writers& writers) {
  LastSave* const last = series.last_save ? &*series.last_save : nullptr;
  if (last != nullptr) add_if_removed(series);
  std::vector<Checkpoint>& all = series.checkpoints;
  const Checkpoint* previous = nullptr;
  std::vector<const Checkpoint*> older;
  bool has_thinned = false;
  for (size_t i = 0; i < all.size(); ++i) {
    Checkpoint& one = all[i];
    Neighbours neighbours{.previous = previous, .older = older, .pointers = pointers};
    if (last != nullptr &&
        (last->is_past_of(one) ||
         (one.numbering.order >= last->checkpoint.numbering.order &&
          (previous == nullptr || previous->numbering.order < last->checkpoint.numbering.order))) &&
        TRY(was_displaced_by(*last, one, writers))) {
      (last->is_past_of(one) ? neighbours.own : neighbours.displaced) = last;
      neighbours.previous = &last->checkpoint;
    }
    TRY(find_members(one, neighbours.own != nullptr ? &last->checkpoint : nullptr, writers));
    neighbours.job_went_on = i + 1 < all.size() && job_went_on(one, all[i + 1]);
    neighbours.follows_thinned = has_thinned;
    TRY(judge(one, neighbours, writers));
    has_thinned = has_thinned || one.state == State::thinned;

    const bool sound = one.state == State::complete || one.state == State::damaged || one.unproven;
    const bool pruned = neighbours.own != nullptr &&
                        one.files.size() < last->checkpoint.files.size() && one.confirmed;
    // A checkpoint that a rotation has partly deleted is no baseline for the next one.
    if (sound && one.holds_tensors() && !pruned) {
      if (previous != nullptr && previous->state == State::complete) older.push_back(previous);
      if (older.size() > 2) older.erase(older.begin());
      previous = &one;
    }
    const bool under_way = one.state == State::saving || one.state == State::unfinished ||
                           (one.state == State::doubtful && !one.confirmed && one.holds_tensors());
    if (neighbours.own != nullptr || neighbours.displaced != nullptr)
      last->needed = last->needed || under_way;
    if (last != nullptr && one.state == State::complete && one.holds_tensors() &&
        one.numbering.order > last->checkpoint.numbering.order)
      last->needed = false;
  }
  doubt_those_before_shared_files(series);
  drop_bystanders(series);
  return {};
}

}  // namespace ckptfs::checkpoints
