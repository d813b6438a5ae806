#include "quota.h"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <cerrno>

namespace ckptfs::kv {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

// RocksDB's status does not keep the errno, but the failed call has just set it.
IOStatus with_quota_as_full(IOStatus status) {
  if (!status.IsIOError() || status.IsNoSpace() || errno != EDQUOT) return status;
  IOStatus full = IOStatus::NoSpace(status.getState());
  full.SetRetryable(true);
  return full;
}

class WritableFile final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  using FSWritableFileOwnerWrapper::FSWritableFileOwnerWrapper;

  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  IODebugContext* debug) override {
    return with_quota_as_full(target()->Append(data, options, debug));
  }
  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  const rocksdb::DataVerificationInfo& /*checksum*/,
                  IODebugContext* debug) override {
    return Append(data, options, debug);
  }
  IOStatus Sync(const IOOptions& options, IODebugContext* debug) override {
    return with_quota_as_full(target()->Sync(options, debug));
  }
  IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override {
    return with_quota_as_full(target()->Fsync(options, debug));
  }
  IOStatus Close(const IOOptions& options, IODebugContext* debug) override {
    return with_quota_as_full(target()->Close(options, debug));
  }
};

class FileSystem final : public rocksdb::FileSystemWrapper {
 public:
  FileSystem() : FileSystemWrapper(rocksdb::FileSystem::Default()) {}

  const char* Name() const override { return "QuotaAware"; }

  IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                           IODebugContext* debug) override {
    IOStatus status = with_quota_as_full(target()->NewWritableFile(path, options, file, debug));
    if (status.ok()) *file = std::make_unique<WritableFile>(std::move(*file));
    return status;
  }
};

}  // namespace

rocksdb::Env* quota_aware_env() {
  static const auto env = rocksdb::NewCompositeEnv(std::make_shared<FileSystem>());
  return env.get();
}

}  // namespace ckptfs::kv
