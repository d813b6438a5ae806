#include "replies.h"

#include <cerrno>
#include <set>

#include "ckptfs/base/log.h"

namespace ckptfs::fuse {
namespace {

// Unless the tree is shared, every change passes through the kernel, so what it has cached does not
// go stale.
constexpr double kCacheSeconds = 24 * 60 * 60;

int errno_of(Errc code) {
  switch (code) {
    case Errc::not_found: return ENOENT;
    case Errc::exists: return EEXIST;
    case Errc::not_directory: return ENOTDIR;
    case Errc::is_directory: return EISDIR;
    case Errc::not_empty: return ENOTEMPTY;
    case Errc::invalid: return EINVAL;
    case Errc::name_too_long: return ENAMETOOLONG;
    case Errc::file_too_large: return EFBIG;
    case Errc::value_too_large: return ERANGE;
    case Errc::too_many_links: return EMLINK;
    case Errc::no_attribute: return ENODATA;
    case Errc::past_end: return ENXIO;
    case Errc::denied: return EACCES;
    case Errc::not_permitted: return EPERM;
    case Errc::read_only: return EROFS;
    case Errc::cross_device: return EXDEV;
    case Errc::busy: return EBUSY;
    case Errc::unsupported: return EOPNOTSUPP;
    case Errc::cancelled: return ECANCELED;
    case Errc::no_space: return ENOSPC;
    case Errc::io:
    case Errc::unavailable:
    case Errc::corrupt: break;
  }
  return EIO;
}

// Python sizes a file's buffer by this as it opens it. A large one saves a writer requests, but a
// reader would copy its tensors through it. For a directory, glibc allocates it at each opendir().
blksize_t block_size_of(const fs::Attributes& attributes) {
  if (!S_ISREG(attributes.mode)) return 4 * kKiB;
  return attributes.size < kMiB ? kMiB : 64 * kKiB;
}

// A program that retries in a loop must not push the first cause out of the log.
bool was_just_logged(const std::string& cause) {
  static Mutex mutex;
  static std::set<std::string> recent;
  static Deadline forget_at;
  Lock lock(mutex);
  if (now() >= forget_at || recent.size() == 256) {
    recent.clear();
    forget_at = after(std::chrono::seconds(10));
  }
  return !recent.insert(cause).second;
}

timespec timespec_of(Timestamp time) { return {time.seconds, time.nanoseconds}; }

}  // namespace

void reply_error(fuse_req_t request, const Error& error) {
  const int error_number = errno_of(error.code);
  if (error_number == EIO && !was_just_logged(error.message))
    log::error("answering EIO: {}", error.message);
  fuse_reply_err(request, error_number);
}

void reply_status(fuse_req_t request, const Status& status) {
  if (!status) return reply_error(request, status.error());
  fuse_reply_err(request, 0);
}

void reply_lock_status(fuse_req_t request, const Status& status, bool waited) {
  if (!status.is(Errc::busy) && !status.is(Errc::no_space)) return reply_status(request, status);
  fuse_reply_err(request, status.is(Errc::no_space) ? ENOLCK : waited ? EINTR : EAGAIN);
}

void reply_stale(fuse_req_t request) { fuse_reply_err(request, ESTALE); }

fuse_entry_param entry_of(fuse_req_t request, const fs::Attributes& attributes) {
  fuse_entry_param entry{.ino = attributes.id.value};
  entry.attr_timeout = entry.entry_timeout =
      attributes.cacheable && served(request).is_sole_writer ? kCacheSeconds : 0;
  struct stat& status = entry.attr;
  status.st_ino = attributes.id.value;
  status.st_mode = attributes.mode;
  status.st_nlink = attributes.links;
  status.st_uid = served(request).owner_of_all.value_or(attributes.uid);
  status.st_gid = attributes.gid;
  status.st_rdev = attributes.device;
  status.st_size = static_cast<off_t>(attributes.size);
  status.st_blksize = block_size_of(attributes);
  status.st_blocks = static_cast<blkcnt_t>(round_up(attributes.data_bytes, 512) / 512);
  status.st_atim = timespec_of(attributes.accessed);
  status.st_mtim = timespec_of(attributes.modified);
  status.st_ctim = timespec_of(attributes.changed);
  return entry;
}

void reply_entry(fuse_req_t request, Result<fs::Attributes> attributes) {
  reply(request, std::move(attributes), [&](const fs::Attributes& found) {
    fs::Filesystem& tree = filesystem(request);
    const fuse_entry_param entry = entry_of(request, found);
    tree.remember(found.id);
    if (fuse_reply_entry(request, &entry) != 0) tree.forget(found.id, 1);
  });
}

void reply_attributes(fuse_req_t request, Result<fs::Attributes> attributes) {
  reply(request, std::move(attributes), [&](const fs::Attributes& found) {
    const fuse_entry_param entry = entry_of(request, found);
    fuse_reply_attr(request, &entry.attr, entry.attr_timeout);
  });
}

}  // namespace ckptfs::fuse
