#include "ckptfs/volume/probe.h"

#include "ckptfs/cluster/shared_store.h"
#include "ckptfs/remote/connection.h"
#include "ckptfs/volume/folder.h"

namespace ckptfs::volume {

Result<std::string> probe_bucket(Disk& disk, const std::string& store,
                                 const remote::Options& options, bool try_writes) {
  const remote::BucketConfig config = TRY(remote::load_config(disk, Folder::config_path_of(store)));
  const auto connection = TRY(remote::Connection::prepare(disk, config, options));
  TRY(connection->unlock());
  TRY(connection->verify());
  if (try_writes) TRY(connection->check_conditional_writes());
  return config.location();
}

Result<std::string> probe_database(Disk& disk, const std::string& store) {
  const remote::BucketConfig config = TRY(remote::load_config(disk, Folder::config_path_of(store)));
  return cluster::probe_database(config);
}

}  // namespace ckptfs::volume
