#include "relatives.h"

#include "ckptfs/base/log.h"
#include "ckptfs/history/access.h"

namespace ckptfs::checkpoints {
namespace {

// Further ones wait for the next pass.
constexpr size_t kMaxQueued = 1 << 16;
// Looking through the queue takes at most this share of the time.
constexpr int kLookingShare = 50;
constexpr std::chrono::seconds kJobPollInterval{10};

}  // namespace

Result<std::optional<Relatives::Live>> Relatives::find_live(const SeriesKey& key) {
  const Result<std::optional<SeriesFile>> file = find_in_series(engine_, key);
  if (file.is(Errc::corrupt) || !TRY(file)) return std::nullopt;
  const Result<fs::Inode> inode = fs::load_inode(engine_, (*file)->inode);
  if (inode.is(Errc::not_found) || inode.is(Errc::corrupt) || TRY(inode).names == 0 ||
      inode->content != key.content)
    return std::nullopt;
  return Live{**file, *inode};
}

IsGone Relatives::remembering_is_gone() {
  return [this, gone = std::map<ContentId, bool>()](const SeriesKey& key) mutable {
    if (gone.size() == kMaxQueued) gone.clear();
    if (!gone.contains(key.content)) {
      const auto live = find_live(key);
      gone[key.content] = live && !*live;
    }
    return gone[key.content];
  };
}

Result<bool> Relatives::is_worth_relating(const Live& live) {
  const Result<store::ContentPtr> content = store_.content(live.file.content);
  const Result<bool> is_whole =
      content ? store_.is_mostly_whole(*content) : Failure(content.error());
  return is_whole.is(Errc::not_found) || is_whole.is(Errc::corrupt) ? false : is_whole;
}

// Drops the files that are gone, or have become deltas of later saves.
Result<std::vector<Relatives::Live>> Relatives::load_queue(Progress& progress) {
  std::vector<Live> queue;
  for (ContentId from; queue.size() < kMaxQueued;) {
    const std::vector<Unrelated> some =
        TRY(oldest_unrelated(engine_, kEntriesPerTransaction, from));
    std::vector<ContentId> dropped;
    for (const Unrelated& one : some) {
      TRY(progress.keep_going());
      const std::optional<Live> live = TRY(find_live(one.file));
      if (live && TRY(is_worth_relating(*live))) {
        queue.push_back(*live);
      } else {
        dropped.push_back(one.file.content);
      }
    }
    TRY(engine_.transact([&](kv::Transaction& transaction) -> Status {
      for (const ContentId content : dropped) mark_related(transaction, content);
      return {};
    }));
    if (some.size() < kEntriesPerTransaction) break;
    from = {some.back().file.content.value + 1};
  }
  return queue;
}

// How a file is stored must not depend on one that its owner may not read.
bool Relatives::may_depend(const fs::Inode& target, const fs::Inode& base) const {
  const history::Access owner({target.uid, target.gid}, fs::system_processes());
  return target.uid == base.uid ||
         (owner.require(base, R_OK, "") && owner.require_reachable(engine_, base.place.directory));
}

Result<uint64_t> Relatives::relate(const Live& own, bool stays_whole,
                                   std::vector<store::ContentPtr> spared, store::Pace pace,
                                   Progress& progress) {
  const std::optional<store::SavedFile> file = TRY(open_saved(store_, own.file));
  if (!file) return 0;
  const std::vector<store::Features> features = TRY(store_.features_of(*file, pace, progress));
  const IsGone is_gone = remembering_is_gone();
  store::RelativesJob job{*file, {}, std::move(spared)};
  for (const SeriesKey& key : TRY(find_relatives(engine_, features, is_gone))) {
    const std::optional<Live> other =
        key.content != own.file.content ? TRY(find_live(key)) : std::nullopt;
    const auto its_file = other ? TRY(open_saved(store_, other->file)) : std::nullopt;
    if (!its_file) continue;
    job.relatives.push_back({*its_file, !stays_whole && may_depend(own.inode, other->inode),
                             may_depend(other->inode, own.inode)});
  }
  if (!job.relatives.empty()) TRY(engine_.sync());
  const uint64_t saved =
      job.relatives.empty() ? 0 : TRY(store_.encode_relatives(job, pace, progress));
  if (!stays_whole)
    TRY(add_to_index(engine_, {own.file.series, own.file.content}, features, is_gone));
  return saved;
}

// Marks the files that are not settled as waiting, and returns them.
Result<std::vector<store::ContentPtr>> Relatives::hold_back(std::span<const Live> queue,
                                                            std::span<const Standing> standings) {
  std::vector<store::ContentPtr> held;
  for (size_t i = 0; i < queue.size(); ++i) {
    if (standings[i] == Standing::settled) continue;
    held.push_back(store_.content(queue[i].file.content).value_or(nullptr));
    TRY(engine_.transact([&](kv::Transaction& transaction) {
      return mark_waiting(transaction, {queue[i].file.series, queue[i].file.content});
    }));
  }
  return held;
}

Result<Relatives::Outcome> Relatives::serve(store::Pace pace, Progress& progress,
                                            const std::function<bool()>& gives_way) {
  const bool is_asked = pace == store::Pace::at_once;
  if (!is_asked && now() < next_look_) return Outcome{.again = next_look_};
  if (!has_queued_old_files_) TRY(queue_files_from_before_the_index(engine_, progress));
  has_queued_old_files_ = true;
  const Deadline start = now();
  const std::vector<Live> queue = TRY(load_queue(progress));
  std::vector<fs::Inode> inodes;
  inodes.reserve(queue.size());
  for (const Live& one : queue) inodes.push_back(one.inode);
  const std::vector<Standing> standings = TRY(standings_of(engine_, writers_, inodes, !is_asked));
  const std::vector<store::ContentPtr> spared = TRY(hold_back(queue, standings));
  next_look_ = start + std::min<Deadline::duration>(kLookingShare * (now() - start),
                                                    std::chrono::minutes(10));
  Outcome outcome{.has_more = queue.size() >= kMaxQueued && spared.size() < queue.size()};
  if (!spared.empty() || outcome.has_more)
    outcome.again = outcome.has_more ? now() : after(kJobPollInterval);
  for (size_t i = 0; i < queue.size() && !gives_way(); ++i) {
    const bool is_settled = standings[i] == Standing::settled;
    if (!is_settled && !(is_asked && standings[i] == Standing::newest)) continue;
    TRY(progress.keep_going());
    const Result<uint64_t> saved = relate(queue[i], !is_settled, spared, pace, progress);
    if (saved.is(Errc::corrupt))
      log::warning("no deltas of content {}: {}", queue[i].file.content.value,
                   saved.error().message);
    outcome.saved_bytes += saved.is(Errc::corrupt) ? 0 : TRY(saved);
    if (!is_settled) continue;
    TRY(engine_.transact([&](kv::Transaction& transaction) -> Status {
      mark_related(transaction, queue[i].file.content);
      return {};
    }));
  }
  return outcome;
}

}  // namespace ckptfs::checkpoints
