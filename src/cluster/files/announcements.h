#pragma once

#include "ckptfs/fs/live_filesystem.h"
#include "ckptfs/fs/records.h"
#include "ckptfs/kv/coordinator.h"

namespace ckptfs::cluster {

// A mount that has changes to a file which it has not committed says so in a record. Others learn
// from it that the file is being written, and if that mount dies, that it was interrupted.

struct Announcement {
  uint64_t member = 0;
  bool is_log = false;
  // It has truncated the file to nothing. That stays its own affair while it is the only writer.
  bool truncating = false;
  Timestamp since;
};

struct Announcements {
  bool crowded = false;  // There has been more than one at a time.
  bool has_gap = false;  // One of those has died.
  std::vector<Announcement> all;
};

Result<Announcements> decode_announcements(std::string_view value);

struct Announced {
  fs::Inode inode;
  bool has_gap = false;
};

// Replaces this mount's announcement, or with none withdraws it.
Result<Announced> announce(kv::Transaction& transaction, kv::Coordinator& coordinator, InodeId id,
                           std::optional<Announcement> own);

// Clears those of mounts that have gone.
Status clear_dead_announcements(kv::Engine& engine, kv::Coordinator& coordinator);

Result<fs::Writing> writing_elsewhere(kv::Reader& reader, kv::Coordinator& coordinator, InodeId id);
Result<std::vector<fs::FileInProgress>> unfinished_elsewhere(kv::Reader& reader,
                                                             kv::Coordinator& coordinator);

}  // namespace ckptfs::cluster
