#pragma once

#include <functional>
#include <map>
#include <vector>

#include "ckptfs/fs/types.h"
#include "ckptfs/kv/engine.h"

// The namespace's records in kv. docs/internals/format.md gives their bytes. An open file's record
// is that of its last commit.
namespace ckptfs::fs {

// Identifies a process from its first change on. Unlike a pid, it is never reused.
using WriterId = Id<struct WriterTag>;
// Stands for cp, rsync, curl and the like, whose exit status says nothing about a save.
constexpr WriterId kFileTool{1};
inline bool is_process(WriterId id) { return id.value > kFileTool.value; }

// Who made an inode or wrote its present bytes, and when. Unlike mtime, no program can set it. All
// fields are zero for an inode of format version 1.
struct Origin {
  WriterId writer;  // None if the process could not be seen.
  Timestamp begun;
  Timestamp written;
  uint64_t save = 0;      // The complete save that these bytes are known to be a member of.
  uint64_t replaces = 0;  // The last complete save of the bytes that these replaced.

  bool operator==(const Origin&) const = default;

  void succeed(const Origin& old) {
    replaces = old.save != 0 ? old.save : old.replaces;
    save = 0;
  }
};

struct Inode {
  InodeId id;
  mode_t mode = 0;
  uid_t uid = 0;
  gid_t gid = 0;
  Timestamp accessed;
  Timestamp modified;
  Timestamp changed;
  uint64_t xattr_bytes = 0;

  uint64_t names = 0;
  Place place;  // One of its names; the others are extra links. The root's is in itself.

  // For regular files.
  ContentId content;
  uint64_t size = 0;
  uint64_t data_bytes = 0;
  bool unfinished = false;   // Not closed by its writer: still open, or interrupted.
  bool has_tensors = false;  // This and the next: as seen while the file was written.
  bool known_whole = false;
  bool overwrote = false;  // Replaced earlier bytes, in this inode or under this name.

  // For directories.
  uint64_t entries = 0;
  uint64_t subdirectories = 0;

  std::string symlink_target;
  uint64_t device = 0;

  Origin origin;

  bool is_file() const { return S_ISREG(mode); }
  bool is_directory() const { return S_ISDIR(mode); }
  Attributes attributes() const;

  // Copies the content, and the fields that describe it.
  void take_bytes_of(const Inode& other);
};

std::string encode_inode(const Inode& inode);
Result<Inode> decode_inode(InodeId id, std::string_view value);

using Xattrs = std::map<std::string, std::string>;
Result<Xattrs> load_xattrs(kv::Reader& reader, const Inode& inode);

Result<Inode> load_inode(kv::Reader& reader, InodeId id);  // Or Errc::not_found.
void save_inode(kv::Transaction& transaction, const Inode& inode);
// Frees an inode that has no name, and that nobody has open.
Status reap(kv::Transaction& transaction, InodeId orphan);
Status for_each_inode(kv::Reader& reader, const std::function<Status(const Inode&)>& visit);

// Cookies 1 and 2 are those of "." and "..".
constexpr uint64_t kLastDotCookie = 2;
uint64_t cookie_of(std::string_view name);

std::string entry_key(const Place& place);
Result<std::optional<DirectoryEntry>> find_entry(kv::Reader& reader, const Place& place);
Result<DirectoryEntry> load_entry(kv::Reader& reader, const Place& place);  // Or Errc::not_found.
void save_entry(kv::Transaction& transaction, const Place& place, const Inode& inode);
void remove_entry(kv::Transaction& transaction, const Place& place);
Result<std::vector<DirectoryEntry>> list_entries(kv::Reader& reader, InodeId directory,
                                                 uint64_t after_cookie, size_t limit);

// The names of an inode besides `Inode::place`.
void save_extra_link(kv::Transaction& transaction, InodeId id, const Place& place);
void remove_extra_link(kv::Transaction& transaction, InodeId id, const Place& place);
Result<std::vector<Place>> extra_links(kv::Reader& reader, InodeId id, size_t limit);

}  // namespace ckptfs::fs
