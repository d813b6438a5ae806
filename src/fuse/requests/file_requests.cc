#include <fcntl.h>

#include <climits>

#include "ckptfs/base/cancellation.h"
#include "ckptfs/base/log.h"
#include "ckptfs/fs/processes.h"
#include "replies.h"

namespace ckptfs::fuse {
namespace {

// Writing past the page cache is three times as fast. But older kernels cannot map a direct handle
// as shared, and small reads through one are slow, so a read-write handle gets it only for a file
// that it is about to fill.
bool wants_direct(fuse_req_t request, int flags, const fs::Attributes& attributes) {
  const int access = flags & O_ACCMODE;
  return access == O_WRONLY || (access == O_RDWR && attributes.size == 0 &&
                                connection_of(request).can_map_direct_handles);
}

OpenHandle& add_handle(fuse_req_t request, fs::Opened opened, const fuse_file_info* file) {
  const fs::Attributes& attributes = opened.attributes;
  return served(request).handles.add({.number = current.number,
                                      .id = attributes.id,
                                      .stamp = {attributes.content, attributes.changed},
                                      .writable = (file->flags & O_ACCMODE) != O_RDONLY,
                                      .direct = wants_direct(request, file->flags, attributes),
                                      .handle = std::move(opened.handle)});
}

void describe(fuse_req_t request, const OpenHandle& handle, fuse_file_info* file) {
  file->fh = handle.number;
  file->direct_io = handle.direct;
  file->keep_cache = !handle.direct;  // Direct writes would leave what is cached stale.
  file->noflush = (file->flags & (O_ACCMODE | O_TRUNC)) == O_RDONLY;
  if (!served(request).is_sole_writer) {
    file->keep_cache = !handle.direct && served(request).handles.are_pages_current(handle);
    file->noflush = false;  // A reader's close gives up its locks too.
  }
}

// The kernel ignores a release's outcome, so a failure is only logged.
void release(Served& state, OpenHandle& open) {
  const Status released = open.handle ? open.handle->release() : Status();
  if (!released) log::error("cannot commit inode {}: {}", open.id.value, released.error().message);
  if (fs::Locks* locks = state.locks) locks->release_handle(open.id, open.number);
  state.handles.remove(open);
}

fs::OpenFlags flags_of(const fuse_file_info* file) {
  return {.write = (file->flags & O_ACCMODE) != O_RDONLY,
          .truncate = (file->flags & O_TRUNC) != 0,
          .append = (file->flags & O_APPEND) != 0};
}

void on_open(fuse_req_t request, fuse_ino_t inode, fuse_file_info* file) {
  Served& state = served(request);
  const auto answer = [&](OpenHandle& handle) {
    describe(request, handle, file);
    if (fuse_reply_open(request, file) != 0) release(state, handle);
  };
  if (OpenHandle* const opened = current.repeats ? state.handles.find(current.number) : nullptr)
    return answer(*opened);
  const fs::OpenFlags flags = flags_of(file);
  Result<fs::Opened> found =
      state.filesystem.open(flags.write ? writer_of(request) : caller_of(request), {inode}, flags);
  // ESTALE makes the kernel look the name up again.
  if (found.is(Errc::not_found)) return reply_stale(request);
  reply(request, std::move(found),
        [&](fs::Opened& opened) { answer(add_handle(request, std::move(opened), file)); });
}

// Another mount may create the name after the kernel found it free. The kernel skips permission
// checks on a file it thinks is new, so open it only if the caller owns it with read-write access.
Result<fs::Opened> create_or_open(fuse_req_t request, const fs::Place& place, mode_t mode,
                                  const fuse_file_info* file) {
  fs::Filesystem& tree = filesystem(request);
  const fs::Caller caller = writer_of(request);
  while (true) {
    Result<fs::Opened> opened = tree.create(caller, place, mode);
    if (!opened.is(Errc::exists) || (file->flags & O_EXCL) != 0) return opened;
    const Result<fs::Attributes> found = tree.lookup(place);
    if (found.is(Errc::not_found)) continue;
    constexpr mode_t kBits = S_IFMT | S_IRUSR | S_IWUSR;
    if (!found || found->uid != caller.uid ||
        (found->mode & kBits) != (S_IFREG | S_IRUSR | S_IWUSR)) {
      return opened;
    }
    opened = tree.open(caller, found->id, flags_of(file));
    if (!opened.is(Errc::not_found)) return opened;
  }
}

void on_create(fuse_req_t request, fuse_ino_t parent, const char* name, mode_t mode,
               fuse_file_info* file) {
  Served& state = served(request);
  const auto answer = [&](OpenHandle& handle, const fs::Attributes& attributes) {
    const fuse_entry_param entry = entry_of(request, attributes);
    describe(request, handle, file);
    file->noflush = false;
    state.filesystem.remember({entry.ino});
    if (fuse_reply_create(request, &entry, file) == 0) return;
    release(state, handle);
    state.filesystem.forget({entry.ino}, 1);
  };
  if (OpenHandle* const opened = current.repeats ? state.handles.find(current.number) : nullptr) {
    return reply(request, state.filesystem.attributes(opened->id),
                 [&](const fs::Attributes& attributes) { answer(*opened, attributes); });
  }
  Result<fs::Opened> created = create_or_open(request, {{parent}, name}, mode, file);
  if (created.is(Errc::exists) && (file->flags & O_EXCL) == 0) return reply_stale(request);
  reply(request, std::move(created), [&](fs::Opened& opened) {
    const fs::Attributes attributes = opened.attributes;
    answer(add_handle(request, std::move(opened), file), attributes);
  });
}

void on_read(fuse_req_t request, fuse_ino_t /*inode*/, size_t size, off_t offset,
             fuse_file_info* file) {
  OpenHandle* const open = handle_of(request, file);
  if (open == nullptr) return;
  // Only a read that bypasses the page cache names an owner. A direct handle can be mapped too.
  if (file->lock_owner == 0) {
    open->use->may_have_pages = true;
    open->use->direct_writes.note_cached(offset, size);
  }
  reply(request, open->handle->bytes().read(offset, size), [&](const auto& parts) {
    if (parts.size() >= IOV_MAX) {
      const std::string bytes = joined(parts);
      return fuse_reply_buf(request, bytes.data(), bytes.size());
    }
    std::vector<iovec> vectors;
    vectors.reserve(parts.size());
    for (const SharedBytes& part : parts) {
      vectors.push_back({const_cast<uint8_t*>(part.bytes.data()), part.bytes.size()});
    }
    return fuse_reply_iov(request, vectors.data(), static_cast<int>(vectors.size()));
  });
}

Status write_through(OpenHandle& open, const fs::Caller& caller, uint64_t offset, Bytes bytes) {
  const auto write = [&](uint64_t at, Bytes part) { return open.handle->write(caller, at, part); };
  if (caller.appends) {
    // Unlike a write at an offset, an append must not be done twice.
    const uint64_t changes = open.handle->change_count();
    if (*current.note != 0 && changes >= *current.note) return write(offset, {});
    *current.note = changes + 1;
    return write(offset, bytes);
  }

  DirectWrites& direct = open.use->direct_writes;
  if (caller.writes_back_mapping) return direct.write_back(offset, bytes, write);
  if (open.direct) return direct.write(offset, bytes, write);
  direct.note_cached(offset, bytes.size());
  return write(offset, bytes);
}

void on_write(fuse_req_t request, fuse_ino_t inode, const char* data, size_t size, off_t offset,
              fuse_file_info* file) {
  OpenHandle* const open = handle_of(request, file);
  if (open == nullptr) return;
  const auto write = [&]() -> Status {
    // The kernel writes a mapping back in no process's name.
    fs::Caller caller = file->writepage ? caller_of(request) : writer_of(request);
    caller.writes_back_mapping = file->writepage;
    // On a shared store the kernel's offset may be stale, so append at the real end.
    caller.appends =
        !served(request).is_sole_writer && !file->writepage && (file->flags & O_APPEND) != 0;
    // A process cannot die while its request is pending, so cancel, but only for fatal signals.
    const Cancellation killed(
        [&] { return fuse_req_interrupted(request) != 0 && fs::is_being_killed(caller.thread); });
    const Cancellation::Scope unless_killed(killed);
    TRY(write_through(*open, caller, offset, bytes_of({data, size})));
    if (!open->direct || file->writepage) return {};
    // For a direct handle, the kernel neither invalidates cached pages nor honours O_DSYNC.
    if (open->use->may_have_pages)
      filesystem(request).cache_notices().bytes_changed({inode}, offset, size);
    return (file->flags & O_DSYNC) != 0 ? open->handle->sync() : Status();
  };
  if (const Status written = write(); !written) return reply_error(request, written.error());
  served(request).held_replies.reply_when_room(request, current.number, size);
}

void on_flush(fuse_req_t request, fuse_ino_t inode, fuse_file_info* file) {
  OpenHandle* const open = handle_of(request, file);
  if (open == nullptr) return;
  const Status flushed = open->handle->flush(caller_of(request));
  fs::Locks* const locks = served(request).locks;
  const Status unlocked =
      locks != nullptr ? locks->release_owner({inode}, file->lock_owner, open->number) : Status();
  reply_status(request, flushed ? unlocked : flushed);
}

void on_release(fuse_req_t request, fuse_ino_t /*inode*/, fuse_file_info* file) {
  Served& state = served(request);
  if (OpenHandle* const open = state.handles.find(file->fh)) {
    if (!state.is_sole_writer) state.handles.note_pages_of(*open);
    release(state, *open);
  }
  fuse_reply_err(request, 0);
}

void on_fsync(fuse_req_t request, fuse_ino_t /*inode*/, int /*data_only*/, fuse_file_info* file) {
  if (OpenHandle* const open = handle_of(request, file))
    reply_status(request, open->handle->sync());
}

void on_fallocate(fuse_req_t request, fuse_ino_t /*inode*/, int mode, off_t offset, off_t length,
                  fuse_file_info* file) {
  OpenHandle* const open = handle_of(request, file);
  if (open == nullptr) return;
  fs::Handle& handle = *open->handle;
  const fs::Caller caller = writer_of(request);
  const bool keep_size = (mode & FALLOC_FL_KEEP_SIZE) != 0;
  switch (mode & ~FALLOC_FL_KEEP_SIZE) {
    case 0: return reply_status(request, handle.allocate(caller, offset, length, keep_size));
    case FALLOC_FL_PUNCH_HOLE:
    case FALLOC_FL_ZERO_RANGE:
      return reply_status(request, handle.zero(caller, offset, length, keep_size));
    default: return reply_error(request, {Errc::unsupported, "unsupported mode of fallocate"});
  }
}

void on_copy_file_range(fuse_req_t request, fuse_ino_t /*source_inode*/, off_t source_offset,
                        fuse_file_info* source, fuse_ino_t /*inode*/, off_t offset,
                        fuse_file_info* file, size_t length, int /*flags*/) {
  // The reply has 32 bits for the length.
  constexpr size_t kMaxLength = 2 * kGiB - 4 * kKiB;
  OpenHandle* const from = handle_of(request, source);
  OpenHandle* const to = from != nullptr ? handle_of(request, file) : nullptr;
  if (to == nullptr) return;
  reply(request,
        to->handle->copy_from(writer_of(request), *from->handle, source_offset, offset,
                              std::min(length, kMaxLength)),
        [&](uint64_t copied) { fuse_reply_write(request, copied); });
}

Result<uint64_t> seek(store::FileReader& bytes, uint64_t offset, int whence) {
  const auto past_end = [] { return fail(Errc::past_end, "no data from there on"); };
  if (offset >= bytes.size()) return past_end();
  if (whence == SEEK_HOLE) return next_hole(bytes, offset);
  const std::optional<uint64_t> data = TRY(next_data(bytes, offset));
  if (!data) return past_end();
  return *data;
}

void on_lseek(fuse_req_t request, fuse_ino_t /*inode*/, off_t offset, int whence,
              fuse_file_info* file) {
  OpenHandle* const open = handle_of(request, file);
  if (open == nullptr) return;
  reply(request, seek(open->handle->bytes(), offset, whence),
        [&](uint64_t found) { fuse_reply_lseek(request, static_cast<off_t>(found)); });
}

}  // namespace

void add_file_requests(fuse_lowlevel_ops& operations) {
  operations.open = guarded<on_open>;
  operations.create = guarded<on_create>;
  operations.read = guarded<on_read>;
  operations.write = guarded<on_write>;
  operations.flush = guarded<on_flush>;
  operations.release = guarded<on_release>;
  operations.fsync = guarded<on_fsync>;
  operations.fallocate = guarded<on_fallocate>;
  operations.copy_file_range = guarded<on_copy_file_range>;
  operations.lseek = guarded<on_lseek>;
}

}  // namespace ckptfs::fuse
