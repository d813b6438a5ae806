#pragma once

#include "ckptfs/blob/bucket.h"
#include "outbox.h"

namespace ckptfs::remote {

// A crash leaves packs in the bucket that nothing names. This frees them by a commit like any
// other, so a writer that turns out to be fenced removes none. Ids from `first_usable` on are left
// alone.
Status free_strays(blob::Bucket& bucket, Outbox& outbox, PackId first_usable);

}  // namespace ckptfs::remote
