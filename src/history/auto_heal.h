#pragma once

#include "settling.h"

namespace ckptfs::history {

// Has the next ticks look at every directory whose policy turns auto-heal on.
Status watch_all_for_healing(Parts& parts);

// Heals what has settled, where its policy says so. Returns whether any of it waits for a process.
Result<bool> heal_automatically(Parts& parts, const Settled& settled);

}  // namespace ckptfs::history
