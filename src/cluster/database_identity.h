#pragma once

#include "ckptfs/base/format_version.h"
#include "ckptfs/kv/engine.h"
#include "ckptfs/remote/identity.h"

namespace ckptfs::cluster {

// The database's record of which store it holds, and where its packs are. It has no secret.
struct DatabaseIdentity {
  std::string id;  // The same as the bucket's StoreIdentity::id.
  // The member that is making the store. Nobody else may use it until this is zero.
  uint64_t maker = 0;
  bool is_copy = false;
  // The bucket's location: the default for a mount that joins.
  std::string location;
  std::string endpoint;
  std::string region;
  uint64_t version = kFormatVersion;
};

std::string database_identity_key();
Result<DatabaseIdentity> decode_database_identity(std::string_view value);
Result<std::optional<DatabaseIdentity>> find_database_identity(kv::Reader& reader);
// Errc::busy if another member has taken over creating the store.
Status check_maker(kv::Reader& reader, uint64_t maker);
void save_database_identity(kv::Transaction& transaction, const DatabaseIdentity& identity);

}  // namespace ckptfs::cluster
