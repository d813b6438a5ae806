#include <algorithm>
#include <future>

#include "ckptfs/base/log.h"
#include "ckptfs/remote/replica.h"
#include "ckptfs/store/packs.h"
#include "connection.h"
#include "outbox.h"

namespace ckptfs::remote {
namespace {

constexpr size_t kParallelReads = 16;
constexpr int kTakeoverTries = 100;

// Brings an engine to the state that the bucket holds.
class Loader {
 public:
  Loader(blob::Bucket& bucket, kv::Engine& engine) : bucket_(bucket), engine_(engine) {}

  // From the newest image that serves, or from the log's start.
  Status load() {
    std::vector<uint64_t> starts = TRY(list_numbers(bucket_, kImageFolder));
    std::ranges::reverse(starts);
    const uint64_t newest = starts.empty() ? 0 : starts.front();
    starts.push_back(0);
    Status first_problem;
    for (const uint64_t start : starts) {
      Status loaded = load_from(start, newest);
      if (!loaded.is(Errc::corrupt)) return loaded;
      if (first_problem) first_problem = loaded;
    }
    return first_problem;
  }

  // The old writer's next segment is ours, so it can ship no more.
  Status take_over() {
    for (int tries = 0; tries < kTakeoverTries; ++tries) {
      Commit commit;
      TRY(kv::rehearse(engine_, [&](kv::Transaction& transaction) -> Status {
        commit = TRY(record(transaction, store::start_pack_epoch));
        return {};
      }));
      // It changes nothing in the tree, which stays as of that moment.
      commit.time = moment_.value_or(commit.time);
      const std::string name = numbered(kLogFolder, segment_ + 1);
      const Status written = write_items(bucket_, name, {encode_commit(commit)});
      if (written.is(Errc::exists)) {
        TRY(replay_log(segment_ + 1));
        continue;
      }
      TRY(written);
      const std::vector<uint64_t> images = TRY(list_numbers(bucket_, kImageFolder));
      if (!images.empty() && images.back() > segment_) break;
      ++segment_;
      return apply({commit});
    }
    return fail(Errc::busy, "another machine keeps writing to the bucket; stop it, or try again");
  }

  uint64_t segment() const { return segment_; }
  std::optional<Timestamp> moment() const { return moment_; }

 private:
  static Failure missing(const std::string& name) {
    return fail(Errc::corrupt, "{} is missing from the bucket", name);
  }

  Status load_from(uint64_t start, uint64_t through) {
    TRY(clear());
    segment_ = start;
    moment_.reset();
    if (start == 0) return replay_log(through);
    const Result<Image> found = read_image(bucket_, start);
    if (found.is(Errc::not_found)) return missing(numbered(kImageFolder, start));
    const Image image = TRY(found);
    TRY(apply_objects(image.parts, [&](uint64_t part) { return part_name(start, image, part); }));
    moment_ = image.time;
    return replay_log(std::max(through, image.through));
  }

  Status clear() {
    for (std::vector<kv::Entry> old; !(old = TRY(engine_.scan({"", "\xff"}, 65536))).empty();) {
      TRY(engine_.transact([&](kv::Transaction& transaction) -> Status {
        for (const kv::Entry& entry : old) transaction.remove(entry.key);
        return {};
      }));
    }
    return {};
  }

  // A gap is damage: stopping at it would pass an old tree off for the last.
  Status replay_log(uint64_t at_least_through) {
    const std::vector<uint64_t> listed = TRY(list_numbers(bucket_, kLogFolder));
    const uint64_t last =
        std::max({segment_, at_least_through, listed.empty() ? 0 : listed.back()});
    TRY(apply_objects(last - segment_,
                      [&](uint64_t i) { return numbered(kLogFolder, segment_ + 1 + i); }));
    segment_ = last;
    return {};
  }

  Status apply_objects(uint64_t count, const std::function<std::string(uint64_t)>& name_of) {
    for (uint64_t next = 0; next < count;) {
      std::vector<std::future<Result<Items>>> reads;
      for (; next < count && reads.size() < kParallelReads; ++next) {
        reads.push_back(std::async(std::launch::async, [this, name = name_of(next)] {
          Result<Items> items = read_items(bucket_, name);
          return items.is(Errc::not_found) ? missing(name) : std::move(items);
        }));
      }
      std::vector<Commit> commits;
      for (auto& read : reads) {
        for (const std::string& item : TRY(read.get())) commits.push_back(TRY(decode_commit(item)));
      }
      TRY(apply(commits));
      moment_ = commits.back().time;
    }
    return {};
  }

  Status apply(const std::vector<Commit>& commits) {
    return engine_.transact([&](kv::Transaction& transaction) -> Status {
      for (const Commit& commit : commits) commit.apply(transaction);
      return {};
    });
  }

  blob::Bucket& bucket_;
  kv::Engine& engine_;
  uint64_t segment_ = 0;
  std::optional<Timestamp> moment_;
};

}  // namespace

Result<std::optional<Timestamp>> attach(const Local& local, const Options& options) {
  const std::string link_path = local.folder.link_path();
  const Link wanted{{TRY(blob::S3Url::parse(options.url))}};
  // First of all, so that a folder whose attaching fails is never mounted as a local store.
  TRY(save_link(local.disk, link_path, wanted));
  TRY(local.disk.sync_directory(local.folder.path()));

  const std::unique_ptr<Connection> connection = TRY(Connection::prepare(wanted, options));
  TRY(options.start == Start::create ? connection->create_label() : connection->fetch_label());
  TRY(connection->unlock());
  if (options.start == Start::take_over) TRY(connection->check_conditional_writes());

  Loader loader(connection->patient_bucket(), local.engine);
  Status loaded = loader.load();
  // A writer that is still running may have cut the log meanwhile.
  if (loaded.is(Errc::corrupt)) loaded = loader.load();
  if (loaded && options.start != Start::look) loaded = loader.take_over();
  if (loaded.is(Errc::corrupt))
    return fail(Errc::io, "{}: {}", options.url, loaded.error().message);
  TRY(loaded);
  TRY(local.engine.transact([&](kv::Transaction& transaction) -> Status {
    save_shipped(transaction, {loader.segment()});
    return {};
  }));
  TRY(save_link(local.disk, link_path, connection->link()));
  return loader.moment();
}

}  // namespace ckptfs::remote
