#include <algorithm>
#include <future>
#include <random>

#include "ckptfs/base/log.h"
#include "ckptfs/base/random.h"
#include "ckptfs/remote/connection.h"
#include "ckptfs/remote/replica.h"
#include "ckptfs/store/packs.h"
#include "outbox.h"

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

// Brings an engine to the state that the bucket holds.
class Loader {
 public:
  Loader(blob::Bucket& bucket, kv::Engine& engine) : bucket_(bucket), engine_(engine) {}

  // Loads the newest usable metadata snapshot and the log after it, or else the whole log.
  Status load() {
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

  // Fences the old writer by creating the segment that it would write next.
  Status take_over() {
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
      return apply(segment.commits);
    }
    return fail(Errc::busy, "another machine keeps writing to the bucket; stop it, or try again");
  }

  Shipped position() const { return {segment_, 0, link_.value_or(0)}; }
  std::optional<Timestamp> moment() const { return moment_; }

 private:
  Status load_from(uint64_t start, uint64_t through) {
    TRY(clear());
    segment_ = start;
    link_ = 0;
    moment_.reset();
    snapshot_ = {};
    if (start > 0) TRY(load_snapshot());
    return replay_log(std::max(through, snapshot_.through));
  }

  Status load_snapshot() {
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

  Status clear() {
    for (std::vector<kv::Row> old; !(old = TRY(engine_.scan(kv::all_keys(), 65536))).empty();) {
      TRY(engine_.transact([&](kv::Transaction& transaction) -> Status {
        for (const kv::Row& entry : old) transaction.remove(entry.key);
        return {};
      }));
    }
    return {};
  }

  // A missing segment is an error: stopping there would present an old tree as the latest.
  Status replay_log(uint64_t at_least_through) {
    const std::vector<uint64_t> listed = TRY(list_numbers(bucket_, kLogFolder));
    const uint64_t last =
        std::max({segment_, at_least_through, listed.empty() ? 0 : listed.back()});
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

  Result<Segment> follow(Result<Segment> next) {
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

  Status apply(const Items& commits) {
    return engine_.transact([&](kv::Transaction& transaction) -> Status {
      for (const std::string& encoded : commits) {
        const Commit commit = TRY(decode_commit(encoded));
        commit.apply(transaction);
        moment_ = commit.time;
      }
      return {};
    });
  }

  blob::Bucket& bucket_;
  kv::Engine& engine_;
  MetadataSnapshot snapshot_;
  uint64_t segment_ = 0;
  std::optional<uint64_t> link_;  // Unknown after a metadata snapshot with a later `through`.
  std::optional<Timestamp> moment_;
};

}  // namespace

Result<std::optional<Timestamp>> attach(const Local& local, kv::Engine& engine,
                                        const Options& options) {
  const std::string config_path = local.config_path;
  const BucketConfig wanted{{TRY(blob::S3Url::parse(options.url))}};
  // Save the config first, so that a half-attached folder is never mounted as a local store.
  TRY(save_config(local.disk, config_path, wanted));
  TRY(local.disk.sync_directory(local.folder));

  const std::unique_ptr<Connection> connection =
      TRY(Connection::prepare(local.disk, wanted, options));
  TRY(options.start == Start::create ? connection->create_identity({random_id()})
                                     : connection->fetch_identity());
  if (connection->config().identity.shared) {
    return fail(Errc::invalid, "{} has only the packs of a shared store; join it with init --meta",
                options.url);
  }
  TRY(connection->unlock());
  if (options.start == Start::take_over) TRY(connection->check_conditional_writes());

  Loader loader(connection->patient_bucket(), engine);
  Status loaded = loader.load();
  // Retry once: a writer that is still running may have trimmed the log meanwhile.
  if (loaded.is(Errc::corrupt)) loaded = loader.load();
  if (loaded && options.start != Start::look) loaded = loader.take_over();
  if (loaded.is(Errc::corrupt))
    return fail(Errc::io, "{}: {}", options.url, loaded.error().message);
  TRY(loaded);
  TRY(engine.transact([&](kv::Transaction& transaction) -> Status {
    save_shipped(transaction, loader.position());
    return {};
  }));
  TRY(save_config(local.disk, config_path, connection->config()));
  return loader.moment();
}

}  // namespace ckptfs::remote
