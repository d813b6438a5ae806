#include "ckptfs/remote/probe.h"

#include "ckptfs/kv/postgres.h"
#include "ckptfs/store/folder.h"
#include "connection.h"
#include "remote/shared/database_identity.h"

namespace ckptfs::remote {

Result<std::string> probe_bucket(Disk& disk, const std::string& store, const Options& options) {
  const BucketConfig config = TRY(load_config(disk, store::Folder::config_path_of(store)));
  const auto connection = TRY(Connection::prepare(disk, config, options));
  TRY(connection->unlock());
  TRY(connection->verify());
  return config.location();
}

Result<std::string> probe_database(Disk& disk, const std::string& store) {
  const BucketConfig config = TRY(load_config(disk, store::Folder::config_path_of(store)));
  const auto address = TRY(kv::PostgresAddress::parse(config.database_settings()));
  const auto database = kv::postgres_database(address);
  const auto session = TRY(database->connect());
  const std::string key = database_identity_key();
  const std::optional<std::string> identity = TRY(session->get({key})).at(key);
  if (identity && TRY(decode_database_identity(*identity)).id == config.identity.id)
    return address.name;
  return fail(Errc::invalid, "{} does not hold this store", address.name);
}

}  // namespace ckptfs::remote
