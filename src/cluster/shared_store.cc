#include "ckptfs/cluster/shared_store.h"

#include <algorithm>

#include "ckptfs/base/format_version.h"
#include "ckptfs/base/log.h"
#include "ckptfs/base/random.h"
#include "ckptfs/base/units.h"
#include "ckptfs/kv/postgres.h"
#include "ckptfs/remote/remote_packs.h"
#include "copying.h"
#include "database_identity.h"
#include "records/id_claims.h"
#include "records/sealed_contents.h"

namespace ckptfs::cluster {

struct SharedStore::Parts {
  Status join_database(const std::string& settings, const Options& sharing, bool may_be_new) {
    address = TRY(kv::PostgresAddress::parse(settings));
    if (may_be_new && !sharing.open_database) TRY(kv::prepare_postgres(address));
    database = sharing.open_database ? sharing.open_database() : kv::postgres_database(address);
    Membership membership = sharing.membership;
    membership.format_version = kFormatVersion;
    engine = TRY(SharedEngine::join(*database, std::move(membership)));
    return {};
  }

  Failure no_store() const {
    return fail(Errc::not_found, "{} holds no ckptfs store; ckptfs init with --blobs makes one",
                address.name);
  }

  // Returns the identity of a finished store, or claims the job of creating the store.
  Result<DatabaseIdentity> find_or_claim(bool may_make, bool as_copy) {
    for (const Deadline limit = after(3 * engine->chore_interval());;) {
      std::optional<DatabaseIdentity> identity;
      TRY(engine->transact([&](kv::Transaction& transaction) -> Status {
        identity = TRY(find_database_identity(transaction));
        if (identity && (identity->maker == 0 || TRY(engine->is_member(identity->maker))))
          return {};
        if (!may_make) return no_store();
        if (identity && identity->is_copy && !as_copy) {
          return fail(Errc::invalid, "a move to {} did not finish; run init with --from again",
                      address.name);
        }
        identity = {identity ? identity->id : random_id(), engine->own_id(), as_copy};
        save_database_identity(transaction, *identity);
        return {};
      }));
      if (identity->maker == 0 || identity->maker == engine->own_id()) return *identity;
      if (now() > limit) {
        return fail(Errc::busy, "another machine is still making the store in {}", address.name);
      }
      std::this_thread::sleep_for(engine->poll_interval() / 4);
    }
  }

  Status connect(Disk& disk, const remote::BucketConfig& config, const remote::Options& bucket) {
    connection = TRY(remote::Connection::prepare(disk, config, bucket));
    return {};
  }

  // Call it once the connection is unlocked.
  kv::Engine& sealed_records() {
    if (connection->keys() && !sealing)
      sealing = with_sealed_contents(*engine, *connection->keys());
    return sealing ? *sealing : static_cast<kv::Engine&>(*engine);
  }

  Status check_is_ours(const DatabaseIdentity& identity) const {
    if (connection->config().identity.id == identity.id) return {};
    return fail(Errc::invalid, "{} and {} hold different stores", address.name,
                connection->config().location());
  }

  Status make(DatabaseIdentity identity, const remote::Source* source) {
    const Status found = connection->fetch_identity();
    if (found.is(Errc::not_found))
      TRY(connection->create_identity({.id = identity.id, .shared = true}));
    if (!found.is(Errc::not_found)) TRY(found);
    if (!check_is_ours(identity)) {
      return fail(Errc::exists, "{} holds a store already; choose an empty place",
                  connection->config().location());
    }
    TRY(connection->unlock());
    const uint64_t maker = identity.maker;
    if (source != nullptr) TRY(copy_store(*source, sealed_records(), maker, *connection));
    const remote::BucketConfig& config = connection->config();
    identity = {identity.id,        0, false, config.location(), config.cloud.endpoint,
                config.cloud.region};
    made_here = true;
    return engine->transact([&](kv::Transaction& transaction) -> Status {
      TRY(check_maker(transaction, maker));
      save_database_identity(transaction, identity);
      return {};
    });
  }

  Status attach(const remote::Local& local, const remote::Options& bucket, const Options& sharing) {
    // Save a config first, so that a half-attached folder is never mounted as a local store.
    TRY(remote::save_config(local.disk, local.config_path, {}));
    TRY(local.disk.sync_directory(local.folder));
    TRY(join_database(sharing.database, sharing, !bucket.url.empty()));
    const DatabaseIdentity identity =
        TRY(find_or_claim(!bucket.url.empty(), bucket.source != nullptr));
    if (identity.maker == 0 && bucket.source != nullptr) {
      return fail(Errc::exists, "{} holds a store already; move to another database", address.name);
    }
    version = identity.version;
    remote::BucketConfig config =
        TRY(remote::BucketConfig::to(bucket.url.empty() ? identity.location : bucket.url));
    config.cloud.endpoint = identity.endpoint;
    config.cloud.region = identity.region;
    config.database = address.without_secrets;
    TRY(connect(local.disk, config, bucket));
    if (identity.maker != 0) {
      TRY(make(identity, bucket.source));
    } else {
      TRY(connection->fetch_identity());
      TRY(check_is_ours(identity));
      TRY(connection->unlock());
    }
    return remote::save_config(local.disk, local.config_path, connection->config());
  }

  Status reopen(const remote::Local& local, const remote::Options& bucket, const Options& sharing) {
    const remote::BucketConfig config = TRY(remote::load_config(local.disk, local.config_path));
    TRY(connect(local.disk, config, bucket));
    TRY(connection->unlock());
    TRY(join_database(config.database_settings(), sharing, false));
    const std::optional<DatabaseIdentity> identity = TRY(find_database_identity(*engine));
    if (!identity || identity->maker != 0) return no_store();
    TRY(check_is_ours(*identity));
    version = identity->version;
    return connection->verify(/*patiently=*/true);
  }

  // Returns the members that are in the way, if it did not upgrade.
  Result<std::vector<uint64_t>> try_to_upgrade() {
    std::vector<uint64_t> older;
    TRY(engine->transact([&](kv::Transaction& transaction) -> Status {
      older.clear();
      std::optional<DatabaseIdentity> identity = TRY(find_database_identity(transaction));
      if (!identity) return no_store();
      if (identity->version == kFormatVersion) return {};
      older = TRY(members_older_than(transaction, kFormatVersion));
      identity->version = kFormatVersion;
      if (older.empty()) save_database_identity(transaction, *identity);
      return {};
    }));
    return older;
  }

  // Waits for the engine to evict older mounts whose leases have run out.
  Status upgrade() {
    const Deadline limit = after(3 * engine->chore_interval());
    for (bool first = true;; first = false) {
      const std::vector<uint64_t> older = TRY(try_to_upgrade());
      if (older.empty()) return {};
      for (const Member& member : TRY(engine->members())) {
        if (std::ranges::find(older, member.id) == older.end()) continue;
        const Membership& it = member.membership;
        if (member.seconds_left > 0 || now() > limit) {
          return fail(Errc::busy,
                      "writing needs an upgrade to format version {}, but process {} on {} has the "
                      "store {} with an older ckptfs; end that first, or if it has died, wait for "
                      "its lease to run out",
                      kFormatVersion, it.process, printable(it.host), printable(it.purpose));
        }
        if (first) {
          log::info("waiting to evict process {} on {} before upgrading the store", it.process,
                    printable(it.host));
        }
      }
      std::this_thread::sleep_for(engine->poll_interval());
    }
  }

  bool made_here = false;
  uint64_t version = 0;
  kv::PostgresAddress address;
  std::unique_ptr<kv::Database> database;
  std::unique_ptr<SharedEngine> engine;
  std::unique_ptr<remote::Connection> connection;
  std::unique_ptr<kv::Engine> sealing;  // Null without a key.
  std::unique_ptr<kv::Engine> records;
  std::unique_ptr<remote::RemotePacks> packs;
};

Result<std::unique_ptr<SharedStore>> SharedStore::open(const remote::Local& local, bool is_fresh,
                                                       const remote::Options& bucket,
                                                       const Options& sharing) {
  auto parts = std::make_unique<Parts>();
  TRY(is_fresh ? parts->attach(local, bucket, sharing) : parts->reopen(local, bucket, sharing));
  parts->records = with_claimed_ids(parts->sealed_records(), *parts->connection);
  parts->packs = TRY(remote::direct_packs(local, *parts->connection, bucket.cache_size));
  return std::unique_ptr<SharedStore>(new SharedStore(std::move(parts)));
}

SharedStore::SharedStore(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

SharedStore::~SharedStore() {
  parts_->connection->stop_retrying();
  parts_->connection->stop().cancel();
}

Status SharedStore::upgrade() {
  if (parts_->version < kFormatVersion) TRY(parts_->upgrade());
  parts_->version = kFormatVersion;
  return parts_->sealing ? seal_old_contents(*parts_->sealing) : Status();
}

uint64_t SharedStore::format_version() const { return parts_->version; }
SharedEngine& SharedStore::engine() { return *parts_->engine; }
kv::Engine& SharedStore::records() { return *parts_->records; }

Status SharedStore::probe() {
  if (!TRY(find_database_identity(*parts_->engine))) return parts_->no_store();
  return parts_->connection->probe();
}

remote::RemotePacks& SharedStore::packs() { return *parts_->packs; }
bool SharedStore::was_made_here() const { return parts_->made_here; }
const std::string& SharedStore::database_name() const { return parts_->address.name; }

void SharedStore::stop_waiting() {
  parts_->engine->stop_waiting();
  parts_->connection->stop_retrying();
}

Result<std::string> probe_database(const remote::BucketConfig& config) {
  const auto address = TRY(kv::PostgresAddress::parse(config.database_settings()));
  const auto database = kv::postgres_database(address);
  const auto session = TRY(database->connect());
  const std::string key = database_identity_key();
  const std::optional<std::string> stored = TRY(session->get({key})).at(key);
  if (stored && TRY(decode_database_identity(*stored)).id == config.identity.id)
    return address.name;
  return fail(Errc::invalid, "{} does not hold this store", address.name);
}

}  // namespace ckptfs::cluster
