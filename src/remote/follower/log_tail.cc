#include "log_tail.h"

#include <filesystem>
#include <future>

#include "ckptfs/base/log.h"
#include "ckptfs/kv/rocks_engine.h"
#include "remote/replica/loader.h"

namespace ckptfs::remote {
namespace {

constexpr uint64_t kMostParallelReads = 16;
// A listing costs as much as a dozen reads, and finds only what a heartbeat has not told.
constexpr double kListingSeconds = 30;

}  // namespace

Status LogTail::open() {
  position_ = TRY(load_shipped(stored_));
  return {};
}

Status LogTail::catch_up(uint64_t writer_is_at, bool thorough, const Listener& listener) {
  blob::Bucket& bucket = connection_.bucket();
  Status outcome = apply_new_segments(listener);
  records_.discard_staged();
  if (!outcome.is(Errc::corrupt)) TRY(outcome);
  const bool is_stuck = !outcome || segment() < writer_is_at;
  if (!is_stuck && !thorough && seconds_between(last_listing_, uptime()) < kListingSeconds)
    return {};

  TRY(connection_.probe());  // The prefix may have been emptied, and given to another store.
  const std::vector<uint64_t> snapshots = TRY(list_numbers(bucket, kSnapshotFolder));
  last_listing_ = uptime();
  const uint64_t newest = snapshots.empty() ? 0 : snapshots.back();
  // That snapshot's segments may have come since the log was read.
  if (outcome && newest > segment()) outcome = apply_new_segments(listener);
  records_.discard_staged();
  if (newest > segment() && (outcome || outcome.is(Errc::corrupt))) return reload(listener);
  if (!outcome || segment() >= writer_is_at) return outcome;
  return fail(Errc::corrupt, "{} is missing from the bucket", numbered(kLogFolder, segment() + 1));
}

// An idle writer costs one request, and a backlog is read many segments at a time.
Status LogTail::apply_new_segments(const Listener& listener) {
  for (const uint64_t first = segment();;) {
    const uint64_t count = std::clamp<uint64_t>(segment() - first, 1, kMostParallelReads);
    TRY(connection_.stop().keep_going());
    std::vector<std::future<Result<Segment>>> reads;
    for (uint64_t i = 1; i <= count; ++i) {
      reads.push_back(std::async(count > 1 ? std::launch::async : std::launch::deferred,
                                 read_segment, std::ref(connection_.bucket()), segment() + i));
    }
    Shipped staged = position_;
    Status outcome;
    for (auto read = reads.begin(); read != reads.end() && outcome; ++read) {
      const Result<Segment> next = read->get();
      if (next && next->previous_link == staged.link) {
        TRY(apply(*next, staged, listener));
      } else if (next) {
        outcome =
            fail(Errc::corrupt, "{} does not follow from what this mount has seen; mount it again",
                 numbered(kLogFolder, staged.segment + 1));
      } else {
        outcome = Failure(next.error());
      }
    }
    if (staged.segment != segment()) TRY(publish(staged));
    if (!outcome) return outcome.is(Errc::not_found) ? Status() : outcome;
  }
}

Status LogTail::apply(const Segment& segment, Shipped& staged, const Listener& listener) {
  listener.on_news();
  for (; staged.commit < segment.commits.size(); ++staged.commit) {
    const Commit commit = TRY(decode_commit(segment.commits[staged.commit]));
    if (const auto files = listener.before_loss ? TRY(records_.losses_by(commit)) : std::nullopt) {
      TRY(publish(staged));
      listener.before_loss(*files);
    }
    TRY(records_.stage(commit));
  }
  staged = {staged.segment + 1, 0, segment.link()};
  return {};
}

Status LogTail::publish(Shipped staged) {
  TRY(records_.publish(staged));
  position_ = staged;
  return {};
}

// The segments that lead on from here are gone, so load the store beside this copy, and apply the
// difference as one commit.
Status LogTail::reload(const Listener& listener) {
  const std::string path = local_.folder + "/reloading";
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
  TRY(local_.disk.make_directory(path));
  const auto load_and_apply = [&]() -> Status {
    Health health;
    const auto wanted =
        TRY(kv::open_rocks_engine({local_.disk, local_.space, path}, kv::Opening::create, health));
    Loader loader(connection_.patient_bucket(), *wanted);
    TRY(loader.load());
    const Commit changes = TRY(changes_to(*wanted));
    listener.on_news();
    if (listener.before_loss) listener.before_loss({});
    TRY(records_.stage(changes));
    log::warning("the log no longer leads on from segment {}; going on from segment {}", segment(),
                 loader.position().segment);
    return publish(loader.position());
  };
  Status outcome = load_and_apply();
  records_.discard_staged();
  std::filesystem::remove_all(path, ignored);
  return outcome;
}

Result<Commit> LogTail::changes_to(kv::Reader& wanted) {
  Commit changes;
  TRY(for_each(stored_, kv::all_keys(), [&](const kv::Row& row) -> Status {
    if (!is_local(row.key) && !TRY(wanted.get(row.key)))
      changes.writes.emplace_back(row.key, std::nullopt);
    return {};
  }));
  TRY(for_each(wanted, kv::all_keys(), [&](const kv::Row& row) -> Status {
    if (TRY(stored_.get(row.key)) != row.value) changes.writes.emplace_back(row.key, row.value);
    return {};
  }));
  return changes;
}

}  // namespace ckptfs::remote
