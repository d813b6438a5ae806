#include "ckptfs/base/disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cerrno>
#include <cstdio>

#include "ckptfs/base/buffer.h"
#include "ckptfs/base/descriptor.h"
#include "ckptfs/base/hash.h"

namespace ckptfs {
namespace {

Failure cannot(std::string_view action, const std::string& path) {
  const int error_number = errno;
  return fail_errno(error_number, fmt::format("cannot {} {}", action, path));
}

class SystemFile final : public File {
 public:
  SystemFile(Descriptor fd, std::string path, bool direct)
      : fd_(std::move(fd)), path_(std::move(path)), direct_(direct) {}

  Result<size_t> read_at(uint64_t offset, MutableBytes into) override {
    size_t done = 0;
    while (done < into.size()) {
      const ssize_t count = ::pread(fd_.get(), &into[done], into.size() - done, offset + done);
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) return cannot("read", path_);
      done += count;
      if (count == 0 || (direct_ && done % kIoAlignment != 0)) break;
    }
    return done;
  }

  Status write_at(uint64_t offset, Bytes bytes) override {
    for (size_t done = 0; done < bytes.size();) {
      const ssize_t count = ::pwrite(fd_.get(), &bytes[done], bytes.size() - done, offset + done);
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) return cannot("write", path_);
      done += count;
    }
    return {};
  }

  Status allocate(uint64_t size) override {
    // Not posix_fallocate(), which falls back to writing one byte in each block.
    if (TEMP_FAILURE_RETRY(::fallocate(fd_.get(), 0, 0, static_cast<off_t>(size))) == 0) return {};
    if (errno != EOPNOTSUPP && errno != ENOSYS) return cannot("allocate", path_);
    return fail(Errc::unsupported, "the filesystem of {} cannot preallocate", path_);
  }

  Status flush() override {
    const int copy = ::fcntl(fd_.get(), F_DUPFD_CLOEXEC, 0);
    if (copy < 0 || ::close(copy) != 0) return cannot("write", path_);
    return {};
  }

  Status sync() override {
    if (::fsync(fd_.get()) != 0) return cannot("sync", path_);
    return {};
  }

  Result<uint64_t> size() override {
    struct stat status{};
    if (::fstat(fd_.get(), &status) != 0) return cannot("stat", path_);
    return status.st_size;
  }

 private:
  const Descriptor fd_;
  const std::string path_;
  const bool direct_;
};

class SystemDisk final : public Disk {
 public:
  Result<std::unique_ptr<File>> open(const std::string& path, OpenMode mode) override {
    const int flags = mode.create ? O_WRONLY | O_CREAT | O_EXCL : O_RDONLY;
    Descriptor fd(::open(path.c_str(), flags | O_CLOEXEC, 0600));
    if (!fd) return cannot(mode.create ? "create" : "open", path);
    // Not a flag of open(), which would create the file and then fail if O_DIRECT is unsupported.
    const bool direct = mode.direct && ::fcntl(fd.get(), F_SETFL, O_DIRECT) == 0;
    return std::make_unique<SystemFile>(std::move(fd), path, direct);
  }

  Status remove(const std::string& path) override {
    if (::unlink(path.c_str()) != 0) return cannot("remove", path);
    return {};
  }

  Status rename(const std::string& from, const std::string& to) override {
    if (::rename(from.c_str(), to.c_str()) != 0) return cannot("rename", from);
    return {};
  }

  Status make_directory(const std::string& path) override {
    if (::mkdir(path.c_str(), 0700) != 0) return cannot("create", path);
    return {};
  }

  Status sync_directory(const std::string& path) override { return TRY(open(path, {}))->sync(); }

  Result<std::vector<std::string>> list(const std::string& directory) override {
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(directory.c_str()), &::closedir);
    if (!stream) return cannot("list", directory);
    std::vector<std::string> names;
    while (true) {
      errno = 0;
      const dirent* entry = ::readdir(stream.get());
      if (entry == nullptr && errno != 0) return cannot("list", directory);
      if (entry == nullptr) return names;
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
    }
  }

  Result<Capacity> capacity(const std::string& path) override {
    struct statvfs status{};
    if (::statvfs(path.c_str(), &status) != 0) return cannot("measure", path);
    return Capacity{status.f_blocks * status.f_frsize, status.f_bavail * status.f_frsize};
  }
};

}  // namespace

Disk& system_disk() {
  static SystemDisk disk;
  return disk;
}

Result<bool> fill(File& file, uint64_t size) {
  if (const Status allocated = file.allocate(size); !allocated.is(Errc::unsupported)) {
    TRY(allocated);
    return false;
  }
  std::vector<uint8_t> noise(4 * kMiB);  // Zeros may take no space.
  fill_random(noise);
  for (uint64_t at = 0; at < size; at += noise.size())
    TRY(file.write_at(at, Bytes(noise).first(std::min<uint64_t>(noise.size(), size - at))));
  TRY(file.flush());
  return true;
}

Status replace_file(Disk& disk, const std::string& path, std::string_view text) {
  const std::string draft = path + ".tmp";
  (void)disk.remove(draft);
  const auto file = TRY(disk.open(draft, {.create = true}));
  TRY(file->write_at(0, bytes_of(text)));
  TRY(file->sync());
  return disk.rename(draft, path);
}

Result<std::string> read_small_file(Disk& disk, const std::string& path, size_t limit) {
  const auto file = TRY(disk.open(path, {}));
  std::string text(limit, '\0');
  text.resize(TRY(file->read_at(0, {reinterpret_cast<uint8_t*>(text.data()), limit})));
  return text;
}

}  // namespace ckptfs
