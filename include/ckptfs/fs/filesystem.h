#pragma once

#include <memory>
#include <vector>

#include "ckptfs/base/disk.h"
#include "ckptfs/fs/cache_notices.h"
#include "ckptfs/store/file_writer.h"

// What a mount serves. docs/semantics.md states each operation's guarantee. Permissions are the
// caller's business; the kernel checks them. All of it is thread-safe.
namespace ckptfs::fs {

// One open file description. It must not outlive its filesystem.
class Handle {
 public:
  virtual ~Handle() = default;

  virtual store::FileReader& bytes() = 0;

  virtual Status write(const Caller& caller, uint64_t offset, Bytes bytes) = 0;
  virtual Status resize(const Caller& caller, uint64_t size) = 0;
  virtual Status allocate(const Caller& caller, uint64_t offset, uint64_t length,
                          bool keep_size) = 0;
  virtual Status zero(const Caller& caller, uint64_t offset, uint64_t length, bool keep_size) = 0;
  virtual Result<uint64_t> copy_from(const Caller& caller, Handle& source, uint64_t source_offset,
                                     uint64_t offset, uint64_t length) = 0;
  // See store::FileWriter::fill().
  virtual Status fill(const Caller& caller, const store::FileReader& source) = 0;

  // Grows with each change to the file, also from one daemon to the next.
  virtual uint64_t change_count() = 0;

  // Commits the file, and waits until that and every earlier change is durable.
  virtual Status sync() = 0;

  // A process has closed one of its descriptors, or is exiting with it open.
  virtual Status flush(const Caller& caller) = 0;

  // The last descriptor and mapping are gone.
  virtual Status release() = 0;
};

struct Opened {
  Attributes attributes;
  std::unique_ptr<Handle> handle;
};

class Filesystem {
 public:
  virtual ~Filesystem() = default;

  // lookup() and list() pass over what history does not show to `caller`.
  virtual Result<Attributes> lookup(const Place& place, const Caller& caller = {}) = 0;
  virtual Result<Attributes> attributes(InodeId id) = 0;
  virtual Result<std::string> read_link(InodeId id) = 0;

  // Call when a directory is opened. Waits for pending changes that a listing must not miss.
  virtual void before_listing() = 0;

  // "." and ".." come first. Start with cookie 0. An entry present throughout is listed once.
  virtual Result<std::vector<DirectoryEntry>> list(InodeId id, uint64_t cookie, size_t limit,
                                                   const Caller& caller = {}) = 0;

  // An inode that loses its last name lives on while it is remembered or open.
  virtual void remember(InodeId id) = 0;
  virtual void forget(InodeId id, uint64_t times) = 0;

  virtual Result<Attributes> make(const Caller& caller, const Place& place,
                                  const NewNode& node) = 0;
  virtual Result<Attributes> link(InodeId id, const Place& place) = 0;
  virtual Status unlink(const Caller& caller, const Place& place) = 0;
  virtual Status remove_directory(const Place& place) = 0;
  virtual Status rename(const Caller& caller, const Place& from, const Place& to,
                        RenameMode mode) = 0;
  virtual Status change(InodeId id, const AttributeChange& change) = 0;

  virtual Result<Opened> create(const Caller& caller, const Place& place, mode_t permissions) = 0;
  virtual Result<Opened> open(const Caller& caller, InodeId id, OpenFlags flags) = 0;
  // A handle that the last daemon had open, as of the content that it opened. Call it before the
  // filesystem starts.
  virtual Result<std::unique_ptr<Handle>> reopen(uint64_t request, InodeId id, ContentId content,
                                                 bool writable) = 0;
  virtual Status truncate(const Caller& caller, InodeId id, uint64_t size) = 0;

  virtual Result<std::string> get_xattr(InodeId id, std::string_view name) = 0;
  virtual Result<std::vector<std::string>> list_xattrs(InodeId id) = 0;
  virtual Status set_xattr(InodeId id, std::string_view name, std::string_view value,
                           XattrMode mode) = 0;
  virtual Status remove_xattr(InodeId id, std::string_view name) = 0;

  virtual Result<Capacity> capacity() = 0;
  virtual CacheNotices& cache_notices() = 0;

  // Waits until every namespace change and commit so far is durable.
  virtual Status sync() = 0;
};

}  // namespace ckptfs::fs
