#pragma once

#include <set>

#include "ckptfs/fs/changes.h"
#include "ckptfs/history/parts.h"
#include "ckptfs/history/records.h"

// Turns the journal of changes into trees and versions.
namespace ckptfs::history {

// More changed directories than this are taken in several rounds.
constexpr size_t kMaxChangedDirectories = 100000;

struct Cut {
  std::set<InodeId> versioned;   // These get a version, and so do their ancestors.
  std::set<InodeId> heads_only;  // These are only brought up to date.
  Reason reason = Reason::settled;
};

// In bounded transactions. A directory that its newest version holds already gets no other. Drops
// the history of those that have been removed.
Status cut(Parts& parts, const Cut& wanted);

// The changed directories at or below this one, and all that have been removed.
Result<std::set<InodeId>> changed_below(kv::Reader& reader, InodeId directory);

// A version of the directory and of all that has changed below it.
Status cut_all_below(Parts& parts, InodeId directory, Reason reason);

struct Captured {
  Entry root;
  uint64_t version = 0;  // Zero if the directory keeps none.
};

// The same for what is left after cut_all_below(), at one moment.
Result<Captured> capture(Parts& parts, kv::Transaction& transaction, InodeId directory,
                         Reason reason);

}  // namespace ckptfs::history
