#pragma once

#include <map>
#include <set>

#include "ckptfs/fs/audit.h"
#include "ckptfs/fs/walk.h"
#include "ckptfs/store/store.h"

// History's share of measuring and checking a store. No tree is pinned: a version that is
// freed meanwhile is passed over.
namespace ckptfs::history {

class RequestContext;

// Stored bytes.
struct Holdings {
  struct Share {
    uint64_t holds = 0;
    uint64_t only = 0;  // Bytes that nothing else holds, so deleting would free them.
  };

  Share live;
  Share versions;  // All history in and below the directory but snapshots, the next two included.
  Share superseded;
  Share trash;
  Share snapshots;
  // Bytes that deleting all three would free, and bytes that ancestors' versions would still hold.
  uint64_t together = 0;
  uint64_t held_above = 0;
};

// Has to visit the whole store to know what is shared. Sees only what the caller may read.
Result<Holdings> measure_holdings(const RequestContext& command, InodeId top,
                                  store::Inspector& inspector);

// Stored bytes. Each counts once, for the first of these fields that has it.
struct ChildUsage {
  uint64_t live = 0;
  uint64_t snapshots = 0;
  uint64_t trash = 0;
  uint64_t superseded = 0;  // With all earlier states of files.
};
// By the names in the request's directory, present and past.
Result<std::map<std::string, ChildUsage>> measure_children(const RequestContext& command);

// The live files at or below `top` that the caller may read, by their paths from it.
Status for_each_readable_file(const RequestContext& command, InodeId top, const fs::Visit& visit);

// Visits the files of all history in and below a directory. `check` says whether one is sound; a
// sound subtree that several versions share is visited once.
using CheckFile =
    std::function<Result<bool>(const std::string& path, const Result<store::ContentPtr>& content)>;
Status check_recorded_files(kv::Reader& reader, store::Store& store, InodeId directory,
                            const CheckFile& check);

// Recounts the references to trees, and adds those that trees make to contents.
Status audit_trees(kv::Reader& reader, fs::Audit& audit);

// The stored bytes that only these live files hold, leaving versions and trash aside.
Result<uint64_t> measure_removal(const RequestContext& command, const std::set<InodeId>& files);

}  // namespace ckptfs::history
