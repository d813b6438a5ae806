#pragma once

#include <set>
#include <span>

#include "ckptfs/history/ancestry.h"
#include "ckptfs/history/pins.h"
#include "ckptfs/history/search.h"

namespace ckptfs::history {

// Takes what history no longer keeps out of the versions that have it, ancestors' included, so that
// the versions can stay for their small files. Never touches a snapshot, or what lives.
// Thread-safe.
class Thinner {
 public:
  Thinner(kv::Engine& engine, TreePins& pins, const FilePolicy& files, Listener& listener)
      : engine_(engine), pins_(pins), files_(files), listener_(listener) {}

  // Takes out these records' roots, and the large files below them. Does nothing for a directory
  // whose records are small together. Returns whether any version had one.
  Result<bool> take_out(std::span<const VersionRecord> records);

  // Takes what no longer lives in a directory out of its ancestors' versions of a period, if its
  // policy is tighter than theirs.
  Status take_out_above(InodeId directory, Timestamp from, Timestamp to);

  // The last saves that the directory may hold a part of. Its `versions` are the directory's own.
  Result<Needed> needed_in(InodeId directory, bool space_is_short);

 private:
  Status thin_heads(TreeSearch& search, Ancestry& ancestry);
  Status thin(const VersionRecord& version, const std::vector<Found>& found);

  kv::Engine& engine_;
  TreePins& pins_;
  const FilePolicy files_;
  Listener& listener_;
};

// Gives the record gaps for these entries, or drops a version that would show nothing.
Status thin_record(kv::Transaction& transaction, const VersionRecord& record,
                   const std::vector<Found>& found, Gap gap, const FilePolicy& files);

}  // namespace ckptfs::history
