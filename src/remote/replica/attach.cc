#include "ckptfs/base/log.h"
#include "ckptfs/base/random.h"
#include "ckptfs/base/units.h"
#include "ckptfs/remote/connection.h"
#include "ckptfs/remote/replica.h"
#include "copying.h"
#include "loader.h"

namespace ckptfs::remote {
namespace {

// A heartbeat of this age is watched only briefly. It is still watched, since clocks can be wrong.
constexpr double kOldBeatSeconds = 600;

Status check_no_writer_lives(Connection& connection, std::chrono::milliseconds interval) {
  blob::Bucket& bucket = connection.patient_bucket();
  const std::optional<Beat> first = TRY(read_beat(bucket));
  if (!first) return {};
  const bool is_old = seconds_between(first->time, wall_time()) > kOldBeatSeconds;
  for (const Deadline end = after(interval * (is_old ? 3 : 7) / 2); now() < end;) {
    connection.stop().sleep(interval / 8);
    const std::optional<Beat> beat = TRY(read_beat(bucket));
    if (!beat) break;
    if (beat->time == first->time) continue;
    return fail(Errc::busy,
                "the host {0} is writing to {1}, and has it {2}. To read it here, run ckptfs mount "
                "{1} MOUNTPOINT. With --take-over, that host's saves fail from then on",
                printable(beat->host), connection.config().location(), printable(beat->purpose));
  }
  return {};
}

Status identify(Connection& connection, const Options& options) {
  if (options.start != Start::create) return connection.fetch_identity();
  Status made = connection.create_identity({random_id()});
  if (!made.is(Errc::exists) || options.source == nullptr) return made;
  // A copy that was cut off goes on.
  if (TRY(has_metadata(connection.bucket()))) return made;
  return connection.fetch_identity();
}

}  // namespace

Result<std::optional<Timestamp>> attach(const Local& local, kv::Engine& engine,
                                        const Options& options) {
  const std::string config_path = local.config_path;
  const BucketConfig wanted{{TRY(blob::CloudUrl::parse(options.url))}};
  // Save the config first, so that a half-attached folder is never mounted as a local store.
  TRY(save_config(local.disk, config_path, wanted));
  TRY(local.disk.sync_directory(local.folder));

  const std::unique_ptr<Connection> connection =
      TRY(Connection::prepare(local.disk, wanted, options));
  TRY(identify(*connection, options));
  if (connection->config().identity.shared) {
    return fail(Errc::invalid, "{} has only the packs of a shared store; join it with init --meta",
                options.url);
  }
  TRY(connection->unlock());
  blob::Bucket& bucket = connection->patient_bucket();
  if (options.source != nullptr) TRY(copy_to_bucket(*options.source, *connection));
  if (options.refuses_live_writer) TRY(check_no_writer_lives(*connection, options.beat_interval));
  if (options.start == Start::take_over) TRY(connection->check_conditional_writes());

  Loader loader(bucket, engine);
  Status loaded = loader.load();
  if (loaded && loader.position().segment == 0 && !TRY(bucket.list(kPackFolder)).empty()) {
    return fail(Errc::invalid,
                "{} has data but no metadata; if ckptfs init --from was cut off, run it again",
                options.url);
  }
  if (loaded && !options.only_reads()) loaded = loader.take_over();
  if (loaded.is(Errc::corrupt))
    return fail(Errc::io, "{}: {}", options.url, loaded.error().message);
  TRY(loaded);
  if (options.start == Start::take_over) TRY(bucket.remove(kHeartbeatName));
  TRY(engine.transact([&](kv::Transaction& transaction) -> Status {
    save_shipped(transaction, loader.position());
    return {};
  }));
  TRY(save_config(local.disk, config_path, connection->config()));
  return loader.moment();
}

Result<Found> find_store(Disk& disk, const Options& options) {
  blob::CloudUrl url = TRY(blob::CloudUrl::parse(options.url));
  const std::string whole = url.prefix;
  for (Status first;;) {
    const auto connection = TRY(Connection::prepare(disk, {{url}}, options));
    const Status here = connection->fetch_identity();
    if (here)
      return Found{url.text(), whole.substr(url.prefix.size()), connection->config().identity.id};
    if (first) first = here;
    if (!here.is(Errc::not_found) || url.prefix.empty()) return Failure(first.error());
    url.prefix.pop_back();
    url.prefix.erase(url.prefix.rfind('/') + 1);
  }
}

}  // namespace ckptfs::remote
