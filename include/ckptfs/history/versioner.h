#pragma once

#include <set>

#include "ckptfs/fs/changes.h"
#include "ckptfs/fs/live_filesystem.h"
#include "ckptfs/history/hooks.h"
#include "ckptfs/history/records.h"

// Turns the journal of changes into trees and versions.
namespace ckptfs::history {

// More changed directories than this are taken in several rounds.
constexpr size_t kMaxChangedDirectories = 100000;

struct VersionPlan {
  std::set<InodeId> versioned;   // These get a version, and so do their ancestors.
  std::set<InodeId> heads_only;  // These are only brought up to date.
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
            Listener& listener, WallClock clock)
      : engine_(engine),
        live_(live),
        files_(files),
        listener_(listener),
        clock_(std::move(clock)) {}

  // In bounded transactions. A directory that its newest version holds already gets no other. Drops
  // the history of those that have been removed.
  Status make(const VersionPlan& wanted);
  // A version of the directory and of all that has changed below it.
  Status make_all_below(InodeId directory, Reason reason);
  // The same for what is left after make_all_below(), at one moment.
  Result<Captured> capture(kv::Transaction& transaction, InodeId directory, Reason reason);

  // Heads hold on to deleted files until their directories settle. These let go of them now: the
  // first only where no version would be made, and the second everywhere.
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
  const WallClock clock_;
};

}  // namespace ckptfs::history
