#include "loader.h"

#include <algorithm>
#include <future>
#include <random>

#include "ckptfs/store/packs.h"
#include "takeover.h"

namespace ckptfs::remote {
namespace {

constexpr size_t kParallelReads = 16;
constexpr int kTakeoverTries = 100;
// Far past any pack id that the old writer, which may still be running, can reach.
constexpr uint64_t kEpoch = uint64_t{1} << 40;

// The random part also distinguishes two takeovers made at the same moment.
Status start_epoch(kv::Transaction& transaction) {
  TRY(store::skip_pack_ids(transaction, kEpoch + std::random_device()()));
  return {};
}

Failure missing(const std::string& name) {
  return fail(Errc::corrupt, "{} is missing from the bucket", name);
}

// Reads objects several at once, and hands each such batch to `use` in order.
template <class Read, class Use>
Status in_batches(uint64_t first, uint64_t end, const Read& read, const Use& use) {
  while (first < end) {
    std::vector<std::future<decltype(read(first))>> reads;
    for (; first < end && reads.size() < kParallelReads; ++first) {
      reads.push_back(std::async(std::launch::async, read, first));
    }
    TRY(use(reads));
  }
  return {};
}

}  // namespace

Status Loader::load() {
  const Status loaded = load_newest();
  // Retry once: a writer that is still running may have trimmed the log meanwhile.
  return loaded.is(Errc::corrupt) ? load_newest() : loaded;
}

Status Loader::load_newest() {
  std::vector<uint64_t> starts = TRY(list_numbers(bucket_, kSnapshotFolder));
  std::ranges::reverse(starts);
  const uint64_t newest = starts.empty() ? 0 : starts.front();
  starts.push_back(0);
  std::optional<Error> first_error;
  for (const uint64_t start : starts) {
    Status loaded = load_from(start, newest);
    if (!loaded.is(Errc::corrupt)) return loaded;
    if (!first_error) first_error = loaded.error();
  }
  return Failure(*first_error);
}

Status Loader::take_over() {
  for (int tries = 0; tries < kTakeoverTries; ++tries) {
    Commit commit;
    TRY(kv::simulate(engine_, [&](kv::Transaction& transaction) -> Status {
      commit = TRY(record(transaction, start_epoch));
      return {};
    }));
    // A takeover does not change the tree, so it keeps the time of the last change.
    commit.time = moment_.value_or(commit.time);
    const Segment segment{link_.value_or(0), {encode_commit(commit)}};
    // The old writer must be able to read this segment, to learn that it is fenced.
    const Status written = write_segment(bucket_, segment_ + 1, segment, Needs::version_1);
    if (!written.is(Errc::exists)) TRY(written);
    if (!written &&
        read_segment(bucket_, segment_ + 1).value_or(Segment()).link() != segment.link()) {
      TRY(replay_log(segment_ + 1));
      continue;
    }
    const std::vector<uint64_t> snapshots = TRY(list_numbers(bucket_, kSnapshotFolder));
    if (!snapshots.empty() && snapshots.back() > segment_) break;
    ++segment_;
    link_ = segment.link();
    TRY(apply(segment.commits));
    if (segment_ == 1) return {};  // There was no writer before.
    return engine_.transact([&](kv::Transaction& transaction) {
      save_takeover(transaction, segment_, segment);
      return Status();
    });
  }
  return fail(Errc::busy, "another machine keeps writing to the bucket; stop it, or try again");
}

Status Loader::load_from(uint64_t start, uint64_t through) {
  TRY(clear());
  segment_ = start;
  link_ = 0;
  moment_.reset();
  snapshot_ = {};
  if (start > 0) TRY(load_snapshot());
  return replay_log(std::max(through, snapshot_.through));
}

Status Loader::load_snapshot() {
  const Result<MetadataSnapshot> found = read_snapshot(bucket_, segment_);
  if (found.is(Errc::not_found)) return missing(numbered(kSnapshotFolder, segment_));
  snapshot_ = TRY(found);
  link_ = snapshot_.through == segment_ ? std::optional(snapshot_.through_link) : std::nullopt;
  const auto read = [this](uint64_t part) -> Result<Items> {
    const std::string name = part_name(segment_, snapshot_, part);
    Result<Items> items = read_items(bucket_, name);
    return items.is(Errc::not_found) ? missing(name) : std::move(items);
  };
  TRY(in_batches(0, snapshot_.parts, read, [&](auto& reads) -> Status {
    for (auto& part : reads) TRY(apply(TRY(part.get())));
    return {};
  }));
  moment_ = snapshot_.time;
  return {};
}

Status Loader::clear() {
  for (std::vector<kv::Row> old; !(old = TRY(engine_.scan(kv::all_keys(), 65536))).empty();) {
    TRY(engine_.transact([&](kv::Transaction& transaction) -> Status {
      for (const kv::Row& entry : old) transaction.remove(entry.key);
      return {};
    }));
  }
  return {};
}

// A missing segment is an error: stopping there would present an old tree as the latest.
Status Loader::replay_log(uint64_t at_least_through) {
  const std::vector<uint64_t> listed = TRY(list_numbers(bucket_, kLogFolder));
  const uint64_t last = std::max({segment_, at_least_through, listed.empty() ? 0 : listed.back()});
  const auto read = [this](uint64_t number) { return read_segment(bucket_, number); };
  return in_batches(segment_ + 1, last + 1, read, [&](auto& reads) -> Status {
    Items commits;
    for (auto& next : reads) {
      const Segment segment = TRY(follow(next.get()));
      commits.insert(commits.end(), segment.commits.begin(), segment.commits.end());
    }
    return apply(commits);
  });
}

Result<Segment> Loader::follow(Result<Segment> next) {
  const std::string name = numbered(kLogFolder, ++segment_);
  if (next.is(Errc::not_found)) return missing(name);
  if (!next) return next;
  const uint64_t link = next->link();
  if (next->previous_link != link_.value_or(next->previous_link) ||
      (segment_ == snapshot_.through && link != snapshot_.through_link)) {
    return fail(Errc::corrupt, "{} in the bucket does not follow from what is before it", name);
  }
  link_ = link;
  return next;
}

Status Loader::apply(const Items& commits) {
  return engine_.transact([&](kv::Transaction& transaction) -> Status {
    for (const std::string& encoded : commits) {
      const Commit commit = TRY(decode_commit(encoded));
      commit.apply(transaction);
      moment_ = commit.time;
    }
    return {};
  });
}

}  // namespace ckptfs::remote
