#pragma once

#include <set>

#include "ckptfs/fs/changes.h"
#include "ckptfs/fs/live_filesystem.h"
#include "ckptfs/history/hooks.h"
#include "ckptfs/history/records.h"

// Turns the journal of changes into trees and versions.
namespace ckptfs::history {

class Clock;

// More changed directories than this are taken in several rounds.
constexpr size_t kMaxChangedDirectories = 100000;

struct VersionPlan {
  std::set<InodeId> versioned;   // These get a version, and so do their ancestors.
  std::set<InodeId> heads_only;  // These get an updated head, but no version.
  Reason reason = Reason::settled;
};

// The changed directories at or below this one, and all that have been removed.
Result<std::set<InodeId>> changed_below(kv::Reader& reader, InodeId directory);

struct Captured {
  Entry root;
  uint64_t version = 0;  // Zero if the directory keeps none.
};

// Thread-safe.
class Versioner {
 public:
  Versioner(kv::Engine& engine, fs::LiveFilesystem& live, const FilePolicy& files,
            Listener& listener, Clock& clock)
      : engine_(engine), live_(live), files_(files), listener_(listener), clock_(clock) {}

  // Carries out the plan in bounded transactions, and drops the history of removed directories. A
  // directory that is unchanged since its newest version normally gets no new one.
  Status make(const VersionPlan& wanted);
  // A version of the directory and of all that has changed below it.
  Status make_all_below(InodeId directory, Reason reason);
  // Versions, in one transaction, whatever has changed since make_all_below().
  Result<Captured> capture(kv::Transaction& transaction, InodeId directory, Reason reason);

  // A head holds deleted files until its directory settles. These release them now: the first only
  // in directories that keep no versions, the second everywhere, and those still get theirs.
  Status refresh_unversioned_heads();
  Status refresh_all_heads();

 private:
  Result<std::optional<std::string>> absorb(kv::Transaction& transaction, InodeId directory,
                                            const std::string& start, size_t limit,
                                            fs::ChangeKind kind_for_parent);

  kv::Engine& engine_;
  fs::LiveFilesystem& live_;
  const FilePolicy files_;
  Listener& listener_;
  Clock& clock_;
};

}  // namespace ckptfs::history
