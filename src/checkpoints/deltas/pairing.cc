#include "pairing.h"

#include <algorithm>
#include <bit>
#include <set>

#include "ckptfs/base/log.h"
#include "ckptfs/base/thread_pool.h"

namespace ckptfs::checkpoints {
namespace {

// A series forgets its oldest saves beyond this.
constexpr size_t kMaxSeriesLength = 4096;
constexpr size_t kMaxCandidates = 4;
// Each pairing checks this many saves of its own series, and of an arbitrary other, and drops the
// records of those that have been freed.
constexpr size_t kSavesToTidy = 4;
// Copied files arrive in any order, so a successor's mtime may be older by up to this much.
constexpr double kLongestCopySeconds = 3600;

bool is_earlier(const SeriesFile& a, const SeriesFile& b) {
  return std::tie(a.numbers, a.content) < std::tie(b.numbers, b.content);
}

uint64_t differing_positions(const SeriesFile& a, const SeriesFile& b) {
  uint64_t positions = 0;
  for (size_t i = 0; i < std::min(a.numbers.size(), b.numbers.size()); ++i) {
    if (a.numbers[i] != b.numbers[i]) positions |= uint64_t{1} << i % 64;
  }
  return positions;
}

}  // namespace

Status Pairing::add(kv::Transaction& transaction, history::Ancestry& ancestry,
                    const fs::Inode& file) {
  if (TRY(add_to_series(transaction, ancestry, file))) wake();
  return {};
}

void Pairing::renamed_to(const fs::Place& place) {
  const Result<fs::DirectoryEntry> entry = fs::load_entry(engine_, place);
  if (!entry || !S_ISDIR(entry->type)) return;
  (void)engine_.transact([&](kv::Transaction& transaction) -> Status {
    mark_moved(transaction, entry->id);
    return {};
  });
  wake();
}

Status Pairing::pair_in_background(const Cancellation& stop) {
  task_.wake_in(coordinator_.chore_interval());
  if (!coordinator_.leads()) return {};
  Progress progress([&] { return stop.is_cancelled() || finishers_ > 0; });
  Lock lock(mutex_);
  Status paired = pair_all(progress);
  if (!paired.is(Errc::no_space)) return paired;
  task_.wake_in(std::chrono::minutes(1));  // A nearly full disk is no fault, and is not logged.
  return {};
}

Result<uint64_t> Pairing::finish(Progress& progress) {
  ++finishers_;
  Lock lock(mutex_);
  --finishers_;
  wake();  // Resume the background task even if this call is cancelled.

  TRY(add_all_to_series(engine_, progress));  // History may not have heard of the latest files yet.
  for (SeriesFile last;;) {
    const auto saves = TRY(series_files_from(engine_, last.series, {last.content.value + 1}, 1024));
    if (saves.empty()) break;
    TRY(progress.keep_going());
    TRY(drop_if_gone(saves));
    last = saves.back();
  }
  // Bound the work to the present queue and the successors it requeues: a busy mount never drains.
  const std::vector<Unpaired> waiting = TRY(oldest_unpaired(engine_, SIZE_MAX));
  uint64_t saved_bytes = 0;
  served_below_ = {};
  for (size_t left = waiting.size() * (1 + kMaxCandidates); left > 0; --left) {
    TRY(progress.keep_going());
    const std::vector<Unpaired> next = TRY(oldest_unpaired(engine_, 1, served_below_));
    if (next.empty() || next[0].content > waiting.back().content) break;
    saved_bytes += TRY(serve(next[0], store::Pace::at_once, progress));
  }
  TRY(relatives_.tidy(progress));
  for (Relatives::Outcome done{.has_more = true}; done.has_more; saved_bytes += done.saved_bytes)
    done = TRY(relatives_.serve(store::Pace::at_once, progress, [] { return false; }));
  return saved_bytes;
}

Status Pairing::pair_all(Progress& progress) {
  for (woken_ = true;;) {
    TRY(progress.keep_going());
    if (woken_.exchange(false)) {
      TRY(note_moved_directories(engine_, progress));
      served_below_ = {};
    }
    const std::vector<Unpaired> next = TRY(oldest_unpaired(engine_, 1, served_below_));
    if (!next.empty()) {
      TRY(serve(next[0], store::Pace::yielding, progress));
      continue;
    }
    const auto has_news = [this] { return woken_.load(); };
    if (const auto again = TRY(relatives_.serve(store::Pace::yielding, progress, has_news)).again)
      task_.wake_in(std::chrono::ceil<std::chrono::milliseconds>(*again - now()));
    if (!woken_) return {};
  }
}

Result<uint64_t> Pairing::serve(const Unpaired& unpaired, store::Pace pace, Progress& progress) {
  served_below_ = unpaired.content;
  const Result<uint64_t> saved = pair(unpaired, pace, progress);
  if (saved.is(Errc::corrupt)) {
    log::warning("no deltas against content {}: {}", unpaired.content.value, saved.error().message);
  } else {
    TRY(saved);
  }
  TRY(engine_.transact([&](kv::Transaction& transaction) -> Status {
    mark_paired(transaction, unpaired);
    return {};
  }));
  return saved.value_or(0);
}

Result<uint64_t> Pairing::pair(const Unpaired& unpaired, store::Pace pace, Progress& progress) {
  const uint64_t elsewhere = fast_hash(bytes_of(std::to_string(unpaired.content.value)));
  TRY(drop_if_gone(TRY(series_files_from(engine_, elsewhere, {}, kSavesToTidy))));
  TRY(drop_if_gone(TRY(files_of_series(engine_, unpaired.series, kSavesToTidy))));

  std::vector<SeriesFile> series =
      TRY(files_of_series(engine_, unpaired.series, kMaxSeriesLength + 1));
  if (series.size() > kMaxSeriesLength) {
    TRY(engine_.transact([&](kv::Transaction& transaction) -> Status {
      drop_from_series(transaction, series.front());
      return {};
    }));
  }
  const ContentId newest = series.empty() ? ContentId() : series.back().content;
  std::ranges::sort(series, is_earlier);
  const auto own = std::ranges::find(series, unpaired.content, &SeriesFile::content);
  const auto newer = own == series.end() ? std::nullopt : TRY(open_saved(store_, *own));
  if (!newer) return 0;
  const std::vector<SeriesFile> earlier(std::make_reverse_iterator(own), series.rend());
  const bool overwrote = !earlier.empty() && earlier.front().numbers == own->numbers;
  if (unpaired.is_new && !overwrote) TRY(pair_again_those_after(*own, {own + 1, series.end()}));

  store::DeltaJob saves{.newer = *newer};
  for (const SeriesFile& save : TRY(nearest(*own, earlier))) {
    if (const auto file = TRY(open_saved(store_, save))) saves.candidates.push_back(*file);
  }
  if (saves.candidates.empty()) return 0;
  if (newest != own->content && newest == series.back().content) {
    saves.newest = store_.content(newest).value_or(nullptr);
  }
  TRY(engine_.sync());
  return store_.encode_deltas(std::move(saves), pace, progress);
}

// Requeues the successors of `save`. Deleted or much older ones are of an abandoned run: skip them.
Status Pairing::pair_again_those_after(const SeriesFile& save, std::span<const SeriesFile> later) {
  const std::optional<Timestamp> modified = modified_if_live(save);
  std::vector<SeriesFile> successors(later.begin(), later.end());
  std::erase_if(successors, [&](const SeriesFile& other) {
    const auto theirs = other.content < save.content ? modified_if_live(other) : std::nullopt;
    return !modified || !theirs || seconds_between(*theirs, *modified) > kLongestCopySeconds;
  });
  successors = TRY(nearest(save, successors));
  for (const SeriesFile& other : successors) served_below_ = std::min(served_below_, other.content);
  return engine_.transact([&](kv::Transaction& transaction) -> Status {
    for (const SeriesFile& other : successors) {
      mark_unpaired(transaction, {other.series, other.content, false});
    }
    return {};
  });
}

std::optional<Timestamp> Pairing::modified_if_live(const SeriesFile& save) {
  const Result<fs::Inode> inode = fs::load_inode(engine_, save.inode);
  if (!inode || inode->names == 0 || inode->content != save.content) return std::nullopt;
  return inode->modified;
}

// `others` is ordered nearest first. A number in a path may be a rank, not a step, so this takes
// the nearest existing file for each set of differing positions, and prefers the small sets.
Result<std::vector<SeriesFile>> Pairing::nearest(const SeriesFile& save,
                                                 std::span<const SeriesFile> others) {
  std::vector<SeriesFile> found;
  std::set<uint64_t> sets;
  for (const SeriesFile& other : others) {
    const uint64_t positions = differing_positions(save, other);
    if (sets.contains(positions) || !TRY(open_saved(store_, other))) continue;
    sets.insert(positions);
    found.push_back(other);
  }
  std::ranges::sort(found, {}, [&](const SeriesFile& other) {
    const uint64_t positions = differing_positions(save, other);
    return std::pair(std::popcount(positions), positions);
  });
  found.resize(std::min(found.size(), kMaxCandidates));
  return found;
}

Status Pairing::drop_if_gone(std::span<const SeriesFile> saves) {
  std::vector<const SeriesFile*> gone;
  for (const SeriesFile& save : saves) {
    if (store_.content(save.content).is(Errc::not_found)) gone.push_back(&save);
  }
  return engine_.transact([&](kv::Transaction& transaction) -> Status {
    for (const SeriesFile* save : gone) drop_from_series(transaction, *save);
    return {};
  });
}

}  // namespace ckptfs::checkpoints
