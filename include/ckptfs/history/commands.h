#pragma once

#include "ckptfs/history/history.h"
#include "ckptfs/history/policy.h"
#include "ckptfs/kv/tables.h"

// The history commands. Each acts with the caller's permissions, and only a directory's owner or
// root may change its history. Paths are relative to the request's directory.
namespace ckptfs::history {

struct Request {
  History& history;
  fs::Caller caller;
  InodeId directory;  // The caller has opened it for reading.
  // The path that the caller named below `directory`: a file, or a removed directory.
  std::string below;
  Progress& progress;
  bool dry_run = false;
  bool read_only = false;  // The store must not be changed, even to tidy it.
};

// A record of history. Its counts include only what the caller may read.
struct VersionInfo {
  std::string name;
  std::string path;  // Of what it is a record of.
  Timestamp time;
  std::string reason;
  uint64_t files = 0;
  uint64_t bytes = 0;
  kv::Table table = kv::Table::version;
  bool is_partial = false;  // Something has been taken out of it.
  // These two are set for snapshots and removals.
  bool is_removed = false;  // What it is of no longer has that path.
  std::string location;     // Where it can be read, from the root.
};

Result<std::vector<VersionInfo>> list_versions(const Request& request);
// Those in and below the path, oldest first.
Result<std::vector<VersionInfo>> list_snapshots(const Request& request);
Result<VersionInfo> create_snapshot(const Request& request, const std::string& name);
Result<VersionInfo> delete_snapshot(const Request& request, const std::string& name);

// Applies retention in and below the directory, or drops every version there.
Status prune(const Request& request, bool all,
             const std::function<void(const VersionInfo&)>& dropped);

struct PolicyChange {
  PolicyFields fields;
  bool inherit = false;  // Clear the directory's own settings first.
  bool force = false;    // Also if it contradicts itself, or would drop something at once.
};
struct PolicyReport {
  Policy effective;
  PolicyFields own;
  std::string contradiction;  // Or empty.
  uint64_t dropped = 0;       // The versions and removals that only the old policy keeps.
};
Result<PolicyReport> set_policy(const Request& request, const PolicyChange& change);

// Visits the trash and the superseded saves from in and below the path.
Status list_removed(const Request& request, const std::function<void(VersionInfo)>& found);

struct Purged {
  uint64_t versions = 0;  // This and the next: how many had something taken out.
  uint64_t removals = 0;
  uint64_t freed_bytes = 0;
  bool is_live = false;
  bool left_others = false;            // Other users' files below the path stay.
  std::vector<VersionInfo> snapshots;  // Those that still have some of it.
};
// Takes the caller's files at and below the path out of all history but snapshots.
Result<Purged> purge(const Request& request);

struct Difference {
  enum class Kind { added, removed, changed, attributes };
  struct Tensors {
    std::vector<std::string> added, removed, changed;
    uint64_t unchanged = 0;
  };

  Kind kind;
  std::string path;  // A directory's ends in a slash.
  uint64_t old_bytes = 0;
  uint64_t new_bytes = 0;
  std::optional<Tensors> tensors;  // If both have a known layout.
};
using OnDifference = std::function<void(const Difference&)>;

// A reference is a version's number, "latest", or a snapshot's name. An empty `to` is the live
// tree.
Status diff(const Request& request, const std::string& from, const std::string& to,
            const OnDifference& found);

// Restoring and cloning are each one transaction, of at most this many entries.
constexpr uint64_t kMaxEditedEntries = 500000;

struct Restored {
  uint64_t undo_version = 0;  // Holds what was there before. Zero if there is none.
  bool was_partial = false;   // What had been taken out of the version was left as it is.
};
struct RestoreOptions {
  std::string only;  // A path below the directory.
  std::optional<fs::Place> to;
  bool partial = false;  // Go on without what has expired, or what the caller may not read.
};
Result<Restored> restore(const Request& request, const std::string& reference,
                         const RestoreOptions& options, const OnDifference& made);

struct Undeleted {
  Timestamp time;            // When it was removed.
  uint64_t others = 0;       // Removals from in and below the path that are left.
  bool was_partial = false;  // Some of it had been purged.
};
// Brings back the newest removal of the path. For a directory that still exists, that is the last
// sweep below it. Ignores `options.only`.
Result<Undeleted> undelete(const Request& request, const RestoreOptions& options,
                           const OnDifference& made);

Status clone(const Request& request, const fs::Place& target, const OnDifference& made);

}  // namespace ckptfs::history
