#include <fcntl.h>
#include <sys/file.h>

#include "ckptfs/fs/processes.h"
#include "replies.h"

namespace ckptfs::fuse {
namespace {

using Mode = fs::FileLock::Mode;

fs::FileLock lock_of(const fuse_file_info* file, const struct flock& range) {
  const auto first = static_cast<uint64_t>(range.l_start);
  return {.mode = range.l_type == F_UNLCK   ? Mode::none
                  : range.l_type == F_RDLCK ? Mode::shared
                                            : Mode::exclusive,
          .first = first,
          .last = range.l_len == 0 ? INT64_MAX : first + range.l_len - 1,
          .owner = file->lock_owner,
          .handle = file->fh,
          .process = range.l_pid};
}

void set_lock(fuse_req_t request, fuse_ino_t inode, const fs::FileLock& lock, bool wait) {
  const auto waits = [&] {
    // The last daemon may have read the interrupt.
    if (current.repeats && fs::is_being_killed(fuse_req_ctx(request)->pid)) return false;
    return wait && fuse_req_interrupted(request) == 0 && !served(request).stopping.is_cancelled();
  };
  reply_lock_status(request, served(request).locks->set({inode}, lock, waits), wait);
}

void on_getlk(fuse_req_t request, fuse_ino_t inode, fuse_file_info* file, struct flock* range) {
  reply(request, served(request).locks->test({inode}, lock_of(file, *range)),
        [&](const std::optional<fs::FileLock>& held) {
          struct flock answer{.l_type = F_UNLCK};
          if (held) {
            answer.l_type = held->mode == Mode::shared ? F_RDLCK : F_WRLCK;
            answer.l_start = static_cast<off_t>(held->first);
            answer.l_len =
                static_cast<off_t>(held->last == INT64_MAX ? 0 : held->last - held->first + 1);
            answer.l_pid = held->process;
          }
          fuse_reply_lock(request, &answer);
        });
}

void on_setlk(fuse_req_t request, fuse_ino_t inode, fuse_file_info* file, struct flock* range,
              int wait) {
  set_lock(request, inode, lock_of(file, *range), wait != 0);
}

void on_flock(fuse_req_t request, fuse_ino_t inode, fuse_file_info* file, int operation) {
  const Mode mode = (operation & LOCK_UN) != 0   ? Mode::none
                    : (operation & LOCK_SH) != 0 ? Mode::shared
                                                 : Mode::exclusive;
  set_lock(request, inode,
           {.mode = mode, .is_flock = true, .owner = file->lock_owner, .handle = file->fh},
           (operation & LOCK_NB) == 0);
}

}  // namespace

void add_lock_requests(fuse_lowlevel_ops& operations) {
  operations.getlk = guarded<on_getlk>;
  operations.setlk = guarded<on_setlk>;
  operations.flock = guarded<on_flock>;
}

}  // namespace ckptfs::fuse
