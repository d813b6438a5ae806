#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ckptfs/base/bytes.h"
#include "ckptfs/base/result.h"

// The seam between the store and the local filesystem. Implementations are thread-safe.
namespace ckptfs {

class File {
 public:
  virtual ~File() = default;

  // Fewer bytes than asked for only at the end of the file.
  virtual Result<size_t> read_at(uint64_t offset, MutableBytes into) = 0;
  virtual Status write_at(uint64_t offset, Bytes bytes) = 0;
  // Errc::unsupported where the filesystem cannot do it without writing.
  virtual Status allocate(uint64_t size) = 0;
  // Reports the write errors that a network filesystem keeps until a close. Syncs nothing locally.
  virtual Status flush() { return {}; }
  virtual Status sync() = 0;
  virtual Result<uint64_t> size() = 0;
};

struct OpenMode {
  bool create = false;  // For writing, private to its owner; fails if the file exists.
  bool direct = false;  // Bypasses the page cache where possible. I/O must keep kIoAlignment.
};

struct Capacity {
  uint64_t total_bytes = 0;
  uint64_t available_bytes = 0;
  std::optional<uint64_t> own_floor;  // In place of the usual floor().

  // The bytes that history leaves free.
  uint64_t floor() const { return own_floor.value_or(std::min(total_bytes / 10, 50 * kGiB)); }
};

class Disk {
 public:
  virtual ~Disk() = default;

  virtual Result<std::unique_ptr<File>> open(const std::string& path, OpenMode mode) = 0;
  virtual Status remove(const std::string& path) = 0;
  virtual Status rename(const std::string& from, const std::string& to) = 0;
  virtual Status make_directory(const std::string& path) = 0;
  virtual Status sync_directory(const std::string& path) = 0;
  virtual Result<std::vector<std::string>> list(const std::string& directory) = 0;
  virtual Result<Capacity> capacity(const std::string& path) = 0;
};

Disk& system_disk();

// Makes a new file take `size` bytes, writing them if it must. Returns whether it had to.
Result<bool> fill(File& file, uint64_t size);

// Replaces a file atomically, by way of `path`.tmp. It is durable once its directory is synced.
Status replace_file(Disk& disk, const std::string& path, std::string_view text);

// The file's first `limit` bytes. Works on /proc and /sys too.
Result<std::string> read_small_file(Disk& disk, const std::string& path, size_t limit);

}  // namespace ckptfs
