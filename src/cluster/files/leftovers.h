#pragma once

#include "ckptfs/cluster/shared_engine.h"
#include "ckptfs/kv/coordinator.h"

namespace ckptfs::cluster {

// Clean-up that no single mount can do alone.

// Frees the inodes that no mount has open, and that lost their last name at least `seconds` ago.
Status reap_orphans(SharedEngine& engine, double seconds, const Cancellation& cancellation);

// Removes the locks and announcements of mounts that are no longer members.
Status clear_up_after_the_dead(SharedEngine& engine);

}  // namespace ckptfs::cluster
