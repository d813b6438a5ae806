#pragma once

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

  // The snapshots of the directory and of removed ones at or below its path, oldest first. Each
  // comes with its path from the directory.
  Result<std::vector<std::pair<std::string, VersionRecord>>> snapshots() const;
  Result<VersionRecord> snapshot(const std::string& name) const;

  // A version's number, "latest", or a snapshot's name.
  Result<VersionRecord> resolve(const std::string& reference);

  Timestamp now() const { return request.history.settings_.clock(); }
  TreeRestore tree_restore(fs::Editor& editor) const {
    return {live, request.history.files_, editor, access};
  }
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

 private:
  Result<VersionRecord> find(const std::string& reference) const;

  std::vector<TreePin> pins_;
};

VersionInfo info_of(const VersionRecord& record, std::string path = "");

}  // namespace ckptfs::history
