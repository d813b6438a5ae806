#pragma once

#include "ckptfs/fs/live_filesystem.h"
#include "ckptfs/fs/records.h"
#include "ckptfs/kv/coordinator.h"

namespace ckptfs::cluster {

// A mount with uncommitted changes to a file announces that in a record. Other mounts learn from it
// that the file is being written and, if that mount dies, that the write was interrupted.

struct Announcement {
  uint64_t member = 0;
  bool is_log = false;
  // The mount has truncated the file to zero. Not applied to the inode while it writes alone.
  bool truncating = false;
  Timestamp since;
};

struct Announcements {
  bool crowded = false;  // Several mounts have written at once.
  bool has_gap = false;  // One of those mounts has died.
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

// Withdraws this mount's announcements of files that are not open: the last daemon could not.
Status withdraw_from_closed_files(kv::Engine& engine, kv::Coordinator& coordinator,
                                  const std::function<bool(InodeId)>& is_open);

// Removes the announcements of mounts that are no longer members.
Status clear_dead_announcements(kv::Engine& engine, kv::Coordinator& coordinator);

Result<fs::Writing> writing_elsewhere(kv::Reader& reader, kv::Coordinator& coordinator, InodeId id);
Result<std::vector<fs::FileInProgress>> unfinished_elsewhere(kv::Reader& reader,
                                                             kv::Coordinator& coordinator);

}  // namespace ckptfs::cluster
