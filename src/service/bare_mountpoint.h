#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "ckptfs/base/descriptor.h"

namespace ckptfs::service {

// The directory under a mount. Should the mount go while a job runs, the job's next save is to fail
// rather than land there. That takes owning the directory, and does not hold root back.
class BareMountpoint {
 public:
  // Call it before mounting, for which the owner needs back what protect() took last time.
  explicit BareMountpoint(const std::string& path)
      : directory_(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    struct stat status{};
    if (::fstat(directory_.get(), &status) != 0) return;
    open_ = found_ = status.st_mode & ALLPERMS;
    uint8_t taken = 0;
    if (::fgetxattr(directory_.get(), kTaken, &taken, 1) == 1) {
      if ((found_ & kWritable) == 0) open_ |= taken & kWritable;
    } else if (errno == ENOTSUP) {
      open_ |= S_IWUSR;
    }
    release();
  }

  // Where it cannot note whose permission it takes, it takes only the owner's.
  void protect() const {
    const auto taken = static_cast<uint8_t>(open_ & kWritable);
    if (taken == 0) return;
    const bool is_noted = ::fsetxattr(directory_.get(), kTaken, &taken, 1, 0) == 0;
    if (is_noted || errno == ENOTSUP)
      ::fchmod(directory_.get(), open_ & ~(is_noted ? kWritable : S_IWUSR));
  }

  void release() const {
    ::fchmod(directory_.get(), open_);
    ::fremovexattr(directory_.get(), kTaken);
  }

  void leave_as_found() const { found_ == open_ ? release() : protect(); }

 private:
  static constexpr mode_t kWritable = S_IWUSR | S_IWGRP | S_IWOTH;
  static constexpr const char* kTaken = "user.ckptfs.write_bits";

  const Descriptor directory_;
  mode_t found_ = 0;
  mode_t open_ = 0;  // Its mode when it is not protected.
};

}  // namespace ckptfs::service
