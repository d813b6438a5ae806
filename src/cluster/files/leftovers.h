#pragma once

#include "ckptfs/cluster/shared_engine.h"
#include "ckptfs/kv/coordinator.h"

namespace ckptfs::cluster {

// What no one mount can free when it is done with it.

// Those that no mount has open, and that lost their last name at least this long ago.
Status reap_orphans(SharedEngine& engine, double seconds, const Cancellation& cancellation);

// The locks and announcements of mounts that have gone.
Status clear_up_after_the_dead(SharedEngine& engine);

}  // namespace ckptfs::cluster
