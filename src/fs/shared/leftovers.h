#pragma once

#include "ckptfs/kv/peers.h"

namespace ckptfs::fs {

// What no one mount can free when it is done with it.

// Those that no mount has open, and that lost their last name at least this long ago.
Status reap_orphans(kv::Engine& engine, kv::Peers& peers, double seconds, const Progress& progress);

// The locks and announcements of mounts that have gone.
Status clear_up_after_the_dead(kv::Engine& engine, kv::Peers& peers);

}  // namespace ckptfs::fs
