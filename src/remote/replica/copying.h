#pragma once

#include "ckptfs/remote/remote_packs.h"

namespace ckptfs::remote {

Result<bool> has_metadata(blob::Bucket& bucket);

// Fills a prefix that has an identity and no metadata. One last object makes it a store, so a copy
// that is cut off passes for none, and can be run again.
Status copy_to_bucket(const Source& source, Connection& connection);

}  // namespace ckptfs::remote
