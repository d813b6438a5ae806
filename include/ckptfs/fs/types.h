#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include <optional>
#include <string>

#include "ckptfs/base/clock.h"
#include "ckptfs/base/ids.h"

namespace ckptfs::fs {

constexpr InodeId kRoot{1};

constexpr size_t kMaxNameLength = 255;
constexpr size_t kMaxSymlinkLength = 4095;
constexpr uint64_t kMaxLinks = 65000;
constexpr size_t kMaxXattrBytes = 128 << 10;  // Of one inode's names and values together.

// No entry may have this name: it is reserved for each directory's history.
constexpr std::string_view kReservedName = ".ckptfs";

struct Caller {
  uid_t uid = 0;
  gid_t gid = 0;
  pid_t thread = 0;  // Zero if unknown: the kernel itself, or another pid namespace.
  bool writes_back_mapping = false;
  bool appends = false;  // Write at the file's current end, whatever the offset.
  // The kernel's number for the request, or zero. It also names the handle that a request opens.
  uint64_t request = 0;
  bool repeats = false;  // The last daemon may have carried the request out before it died.
};

struct Attributes {
  InodeId id;
  mode_t mode = 0;
  uid_t uid = 0;
  gid_t gid = 0;
  uint64_t links = 0;
  uint64_t device = 0;
  uint64_t size = 0;
  uint64_t data_bytes = 0;
  Timestamp accessed;
  Timestamp modified;
  Timestamp changed;
  ContentId content;      // As last committed.
  bool cacheable = true;  // If false, the attributes and the name may change without notice.
};

struct AttributeChange {
  std::optional<mode_t> permissions;
  std::optional<uid_t> uid;
  std::optional<gid_t> gid;
  std::optional<Timestamp> accessed;
  std::optional<Timestamp> modified;
};

struct NewNode {
  mode_t mode = 0;  // With its type.
  uint64_t device = 0;
  std::string symlink_target;
};

// A name in a directory.
struct Place {
  InodeId directory;
  std::string name;

  bool operator==(const Place&) const = default;
};

struct DirectoryEntry {
  std::string name;
  InodeId id;
  mode_t type = 0;
  uint64_t cookie = 0;  // Depends only on the name. A listing from it resumes after this entry.
};

enum class RenameMode { replace, no_replace, exchange };
enum class XattrMode { either, create, replace };

struct OpenFlags {
  bool write = false;
  bool truncate = false;
  bool append = false;
  bool created = false;  // The file was created by this open.
};

}  // namespace ckptfs::fs
