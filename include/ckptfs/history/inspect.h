#pragma once

#include "ckptfs/fs/audit.h"
#include "ckptfs/store/store.h"

// History's share of measuring and checking a store. No permissions are checked, and no tree is
// pinned: a version that is freed meanwhile is passed over.
namespace ckptfs::history {

// Stored bytes.
struct Holdings {
  struct Share {
    uint64_t holds = 0;
    uint64_t only = 0;  // Bytes that nothing else holds, so deleting would free them.
  };

  Share live;
  Share versions;  // In and below the directory, with interrupted files.
  Share snapshots;
  // Bytes that deleting all three would free, and bytes that ancestors' versions would still hold.
  uint64_t together = 0;
  uint64_t held_above = 0;
};

// Has to visit the whole store to know what is shared.
Result<Holdings> measure_holdings(kv::Reader& reader, store::Store& store, InodeId top,
                                  store::Inspector& inspector, Progress& progress);

// Visits the files of all history in and below a directory. `check` says whether one is sound; a
// sound subtree that several versions share is visited once.
using CheckFile =
    std::function<Result<bool>(const std::string& path, const Result<store::ContentPtr>& content)>;
Status check_recorded_files(kv::Reader& reader, store::Store& store, InodeId directory,
                            const CheckFile& check);

// Recounts the references to trees, and adds those that trees make to contents.
Status audit_trees(kv::Reader& reader, fs::Audit& audit);

}  // namespace ckptfs::history
