#include "file_system.h"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

namespace ckptfs::kv {
namespace {

using rocksdb::FileOptions;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;
using Debug = rocksdb::IODebugContext*;
using Path = const std::string&;

template <class T>
IOStatus io_status(const Result<T>& result) {
  if (result) return IOStatus::OK();
  const std::string& message = result.error().message;
  if (result.is(Errc::not_found) || result.is(Errc::not_directory))
    return IOStatus::PathNotFound(message);
  if (!result.is(Errc::no_space)) return IOStatus::IOError(message);
  IOStatus full = IOStatus::NoSpace(message);
  full.SetRetryable(true);
  return full;
}

template <class T, class Out>
IOStatus give(Result<T> result, Out* out) {
  if (result) *out = std::move(*result);
  return io_status(result);
}

IOStatus read(File& file, uint64_t offset, size_t length, Slice* result, char* scratch) {
  const Result<size_t> count = file.read_at(offset, {reinterpret_cast<uint8_t*>(scratch), length});
  *result = Slice(scratch, count.value_or(0));
  // A bad sector is damage too.
  return count.is(Errc::io) ? IOStatus::Corruption(count.error().message) : io_status(count);
}

struct SequentialFile final : rocksdb::FSSequentialFile {
  explicit SequentialFile(std::unique_ptr<File> opened) : file(std::move(opened)) {}

  IOStatus Read(size_t length, const IOOptions&, Slice* result, char* scratch, Debug) override {
    IOStatus status = read(*file, offset, length, result, scratch);
    offset += result->size();
    return status;
  }
  IOStatus Skip(uint64_t length) override {
    offset += length;
    return IOStatus::OK();
  }

  const std::unique_ptr<File> file;
  uint64_t offset = 0;
};

struct RandomAccessFile final : rocksdb::FSRandomAccessFile {
  explicit RandomAccessFile(std::unique_ptr<File> opened) : file(std::move(opened)) {}

  IOStatus Read(uint64_t offset, size_t length, const IOOptions&, Slice* result, char* scratch,
                Debug) const override {
    return read(*file, offset, length, result, scratch);
  }
  IOStatus GetFileSize(uint64_t* size) override { return give(file->size(), size); }

  const std::unique_ptr<File> file;
};

struct WritableFile final : rocksdb::FSWritableFile {
  explicit WritableFile(std::unique_ptr<File> opened) : file(std::move(opened)) {}

  using FSWritableFile::Append;
  IOStatus Append(const Slice& data, const IOOptions&, Debug) override {
    const Status written = file->write_at(size, bytes_of(data.ToStringView()));
    if (written) size += data.size();
    return io_status(written);
  }
  IOStatus Flush(const IOOptions&, Debug) override { return IOStatus::OK(); }
  IOStatus Sync(const IOOptions&, Debug) override { return io_status(file->sync()); }
  IOStatus Close(const IOOptions&, Debug) override { return io_status(file->flush()); }
  uint64_t GetFileSize(const IOOptions&, Debug) override { return size; }

  const std::unique_ptr<File> file;
  uint64_t size = 0;
};

struct Directory final : rocksdb::FSDirectory {
  Directory(Disk& on, std::string at) : disk(on), path(std::move(at)) {}

  IOStatus Fsync(const IOOptions&, Debug) override { return io_status(disk.sync_directory(path)); }
  IOStatus Close(const IOOptions&, Debug) override { return IOStatus::OK(); }

  Disk& disk;
  const std::string path;
};

class FileSystem final : public rocksdb::FileSystem {
 public:
  explicit FileSystem(Disk& disk) : disk_(disk) {}

  const char* Name() const override { return "ckptfs"; }

  IOStatus NewSequentialFile(Path path, const FileOptions&,
                             std::unique_ptr<rocksdb::FSSequentialFile>* file, Debug) override {
    return give(open<SequentialFile>(path, {}), file);
  }
  IOStatus NewRandomAccessFile(Path path, const FileOptions&,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* file, Debug) override {
    return give(open<RandomAccessFile>(path, {}), file);
  }
  IOStatus NewWritableFile(Path path, const FileOptions&,
                           std::unique_ptr<rocksdb::FSWritableFile>* file, Debug) override {
    (void)disk_.remove(path);
    return give(open<WritableFile>(path, {.create = true}), file);
  }
  IOStatus NewDirectory(Path path, const IOOptions&, std::unique_ptr<rocksdb::FSDirectory>* result,
                        Debug) override {
    *result = std::make_unique<Directory>(disk_, path);
    return IOStatus::OK();
  }

  IOStatus FileExists(Path path, const IOOptions&, Debug) override {
    const auto file = disk_.open(path, {});
    return file.is(Errc::not_found) ? IOStatus::NotFound() : io_status(file);
  }
  IOStatus GetFileSize(Path path, const IOOptions&, uint64_t* size, Debug) override {
    const auto file = disk_.open(path, {});
    return file ? give((*file)->size(), size) : io_status(file);
  }
  IOStatus GetChildren(Path path, const IOOptions&, std::vector<std::string>* names,
                       Debug) override {
    return give(disk_.list(path), names);
  }
  IOStatus GetFreeSpace(Path path, const IOOptions&, uint64_t* bytes, Debug) override {
    const Result<Capacity> capacity = disk_.capacity(path);
    *bytes = capacity.value_or(Capacity()).available_bytes;
    return io_status(capacity);
  }
  IOStatus GetAbsolutePath(Path path, const IOOptions&, std::string* absolute, Debug) override {
    *absolute = path;
    return IOStatus::OK();
  }

  IOStatus DeleteFile(Path path, const IOOptions&, Debug) override {
    return io_status(disk_.remove(path));
  }
  IOStatus RenameFile(Path from, Path to, const IOOptions&, Debug) override {
    return io_status(disk_.rename(from, to));
  }
  IOStatus CreateDir(Path path, const IOOptions&, Debug) override {
    return io_status(disk_.make_directory(path));
  }
  IOStatus CreateDirIfMissing(Path path, const IOOptions&, Debug) override {
    const Status made = disk_.make_directory(path);
    return io_status(made.is(Errc::exists) ? Status() : made);
  }

  // The store's own lock keeps other processes out.
  IOStatus LockFile(Path, const IOOptions&, rocksdb::FileLock** lock, Debug) override {
    *lock = &lock_;
    return IOStatus::OK();
  }
  IOStatus UnlockFile(rocksdb::FileLock*, const IOOptions&, Debug) override {
    return IOStatus::OK();
  }

  void SupportedOps(int64_t& operations) override { operations = 0; }
  IOStatus DeleteDir(Path, const IOOptions&, Debug) override { return IOStatus::NotSupported(); }
  IOStatus IsDirectory(Path, const IOOptions&, bool*, Debug) override {
    return IOStatus::NotSupported();
  }
  IOStatus GetFileModificationTime(Path, const IOOptions&, uint64_t*, Debug) override {
    return IOStatus::NotSupported();
  }
  IOStatus GetTestDirectory(const IOOptions&, std::string*, Debug) override {
    return IOStatus::NotSupported();
  }

 private:
  template <class Kind>
  Result<std::unique_ptr<Kind>> open(Path path, OpenMode mode) {
    return std::make_unique<Kind>(TRY(disk_.open(path, mode)));
  }

  Disk& disk_;
  rocksdb::FileLock lock_;
};

}  // namespace

std::unique_ptr<rocksdb::Env> environment_on(Disk& disk) {
  return rocksdb::NewCompositeEnv(std::make_shared<FileSystem>(disk));
}

}  // namespace ckptfs::kv
