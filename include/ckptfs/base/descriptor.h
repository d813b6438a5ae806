#pragma once

#include <unistd.h>

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ckptfs/base/result.h"

namespace ckptfs {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) ::close(fd_);
  }

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

// This thread's open descriptors. Some may be closed by the time the call returns.
std::vector<int> open_descriptors();

// Stops at the end, at the limit or at an error.
std::string read_to_end(const Descriptor& from, size_t limit);

// Fewer bytes only at the end of the file.
Result<size_t> read_at(const Descriptor& file, uint64_t offset, std::span<uint8_t> into);

}  // namespace ckptfs
