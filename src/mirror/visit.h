#pragma once

#include "plain_tree.h"

namespace ckptfs::mirror {

// What a store's folder remembers of the last job in a plain directory. docs/internals/format.md
// gives the bytes. Losing it is safe: all that the directory holds then counts as new.
struct Visit {
  // Files with no later ctime are in the store, or were left out or removed from it on purpose.
  Timestamp seen_until;
  bool job_is_running = false;
};

// Marks the directory itself until a job in it succeeds, where its filesystem allows that. A visit
// that has been lost with the store's folder then counts as that of a running job.
void mark_failure(const PlainTree& tree, bool may_fail);

Visit last_visit(const std::string& store, const PlainTree& tree);
Status save_visit(const std::string& store, const PlainTree& tree, const Visit& visit);

}  // namespace ckptfs::mirror
