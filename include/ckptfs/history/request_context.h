#pragma once

#include <map>

#include "ckptfs/history/access.h"
#include "ckptfs/history/commands.h"
#include "ckptfs/history/pins.h"
#include "ckptfs/history/records.h"
#include "ckptfs/history/tree.h"
#include "ckptfs/history/tree_restore.h"
#include "ckptfs/history/versioner.h"

namespace ckptfs::history {

// A request's target and caller, and the parts of history that commands use. Pins the tree of the
// request's directory, if that is in history, and every version that resolve() returns.
class RequestContext {
 public:
  explicit RequestContext(const Request& asked);

  // A file or directory, live or in history.
  Result<Entry> entry() const;

  // The directory, which must be live.
  Result<Entry> live_directory() const;
  Result<Entry> own_directory() const;

  // The request's path from the root. Its directory must be live.
  Result<Path> path_from_root() const;
  // Visits the records whose path from the root is at, below or above the request's, each with that
  // path. Passes over those behind a closed directory, and snapshots that the caller may not read.
  using VisitRecord = std::function<Status(Path, VersionRecord)>;
  Status for_each_around(kv::Table table, const VisitRecord& visit) const;
  // The snapshots at or below the request's path, oldest first, each with its path from there.
  Result<std::vector<std::pair<std::string, VersionRecord>>> snapshots() const;
  Result<VersionRecord> snapshot(const std::string& name) const;

  // A version's number, "latest", or a snapshot's name.
  Result<VersionRecord> resolve(const std::string& reference);

  // Lets the request see removals as they will be once they have been sorted.
  Status sort_removals() const;
  Result<VersionInfo> info_of(const VersionRecord& record, std::string path = "") const;
  // The files and bytes at and below a recorded entry that the caller may read.
  Result<Tree> readable_totals(const Entry& entry) const;
  // Requires a free name in the live tree, which the caller can reach.
  Status check_target(kv::Reader& records, const fs::Place& target) const;
  TreeRestore tree_restore(fs::Editor& editor) const { return {live, files, editor, access}; }
  Status edit(const std::function<Status(fs::Editor&)>& body) const {
    return run_edit(live, engine, request.dry_run, body);
  }

  const Request& request;
  const Access access;
  kv::Engine& engine;
  store::Store& store;
  fs::LiveFilesystem& live;
  Versioner& versioner;
  Expiry& expiry;
  Clock& clock;
  TreePins& pins;
  const FilePolicy& files;

 private:
  Result<VersionRecord> find(const std::string& reference) const;

  Result<Tree> readable_totals(const Entry& directory, const Tree& node, size_t depth) const;

  std::vector<TreePin> pins_;
  // By node, and the owner of the snapshot that it was read in.
  mutable std::map<std::pair<TreeId, std::optional<uid_t>>, Tree> readable_;
};

// Whether `path` is `top` or lies below it.
inline bool is_at_or_below(const Path& path, const Path& top) {
  return path.size() >= top.size() && std::equal(top.begin(), top.end(), path.begin());
}
// The part of `path` below its first `count` names.
inline Path rest_of(const Path& path, size_t count) {
  return {path.begin() + static_cast<ptrdiff_t>(std::min(count, path.size())), path.end()};
}

}  // namespace ckptfs::history
