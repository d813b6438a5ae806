#pragma once

#include "../label.h"
#include "ckptfs/kv/engine.h"
#include "ckptfs/store/folder.h"

namespace ckptfs::remote {

// The database's record of which store it holds, and where its packs are. It has no secret.
struct Charter {
  std::string id;  // That of the bucket's label.
  // The member that is making the store. Nobody else may use it until this is zero.
  uint64_t maker = 0;
  bool is_copy = false;
  // What a mount that joins takes, unless it is told otherwise.
  std::string location;
  std::string endpoint;
  std::string region;
  uint64_t version = store::kFormatVersion;
};

std::string charter_key();
Result<Charter> decode_charter(std::string_view value);
Result<std::optional<Charter>> find_charter(kv::Reader& reader);
// Errc::busy if another member has taken over the making.
Status check_maker(kv::Reader& reader, uint64_t maker);
void save_charter(kv::Transaction& transaction, const Charter& charter);

}  // namespace ckptfs::remote
