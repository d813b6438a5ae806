#pragma once

#include "ckptfs/history/history.h"
#include "ckptfs/history/policy.h"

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
};

// A version, a snapshot or an interrupted file.
struct VersionInfo {
  std::string name;
  std::string path;  // Of a removed directory, or of the one that prune() found it in.
  Timestamp time;
  std::string reason;
  uint64_t files = 0;
  uint64_t bytes = 0;
};

Result<std::vector<VersionInfo>> list_versions(const Request& request);
Result<std::vector<VersionInfo>> list_snapshots(const Request& request);
Result<VersionInfo> create_snapshot(const Request& request, const std::string& name);
Result<VersionInfo> delete_snapshot(const Request& request, const std::string& name);

// Applies retention in and below the directory, or drops every version there.
Status prune(const Request& request, bool all,
             const std::function<void(const VersionInfo&)>& dropped);

struct PolicyReport {
  Policy effective;
  PolicyFields own;
};
// With `inherit`, the directory's own settings are cleared before `fields` is applied.
Result<PolicyReport> set_policy(const Request& request, const PolicyFields& fields, bool inherit);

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
};
Result<Restored> restore(const Request& request, const std::string& reference,
                         const std::string& only, const std::optional<fs::Place>& to,
                         const OnDifference& made);

Status clone(const Request& request, const fs::Place& target, const OnDifference& made);

}  // namespace ckptfs::history
