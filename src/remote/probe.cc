#include "ckptfs/remote/probe.h"

#include "ckptfs/kv/postgres.h"
#include "ckptfs/store/folder.h"
#include "connection.h"
#include "shared/charter.h"

namespace ckptfs::remote {

Result<std::string> probe_bucket(Disk& disk, const std::string& store, const Options& options) {
  const Link link = TRY(load_link(disk, store::Folder::link_path_of(store)));
  const auto connection = TRY(Connection::prepare(disk, link, options));
  TRY(connection->unlock());
  TRY(connection->verify());
  return link.location();
}

Result<std::string> probe_database(Disk& disk, const std::string& store) {
  const Link link = TRY(load_link(disk, store::Folder::link_path_of(store)));
  const auto address = TRY(kv::PostgresAddress::parse(link.database_settings()));
  const auto database = kv::postgres_database(address);
  const auto session = TRY(database->connect());
  const std::string key = charter_key();
  const std::optional<std::string> charter = TRY(session->get({key})).at(key);
  if (charter && TRY(decode_charter(*charter)).id == link.label.id) return address.name;
  return fail(Errc::invalid, "{} does not hold this store", address.name);
}

}  // namespace ckptfs::remote
