#pragma once

#include "ckptfs/blob/bucket.h"
#include "outbox.h"

namespace ckptfs::remote {

// Sets aside the bucket's packs that no commit names: another writer's last uploads, and removals
// that were left undone. It passes over ids from `first_usable` on, which may be on their way, and
// over those for which `is_being_removed` holds.
Status set_strays_aside(blob::Bucket& bucket, Outbox& outbox, PackId first_usable,
                        const std::function<bool(PackId)>& is_being_removed);

}  // namespace ckptfs::remote
