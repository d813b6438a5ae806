#pragma once

#include "ckptfs/blob/bucket.h"
#include "outbox.h"

namespace ckptfs::remote {

// Frees the unrecorded packs that a crash has left in the bucket. It does so through an ordinary
// commit, so a writer that turns out to be fenced removes none. Ids from `first_usable` on are left
// alone.
Status free_strays(blob::Bucket& bucket, Outbox& outbox, PackId first_usable);

}  // namespace ckptfs::remote
