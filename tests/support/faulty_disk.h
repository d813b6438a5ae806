#pragma once

#include <atomic>
#include <functional>

#include "ckptfs/base/disk.h"
#include "ckptfs/base/mutex.h"

namespace ckptfs::test {

// The system's disk, with a hook that can fail or hold up each read, write and sync.
class FaultyDisk final : public Disk {
 public:
  enum class Call { read, write, sync };
  using Hook = std::function<Status(Call, const std::string& path)>;

  void set_hook(Hook hook);

  // What capacity() reports from now on, less what files in `directory` come to take.
  void limit_space(uint64_t bytes, const std::string& directory);

  Result<std::unique_ptr<File>> open(const std::string& path, OpenMode mode) override;
  Result<Capacity> capacity(const std::string& path) override;

  Status remove(const std::string& path) override { return real_.remove(path); }
  Status rename(const std::string& from, const std::string& to) override {
    return real_.rename(from, to);
  }
  Status make_directory(const std::string& path) override { return real_.make_directory(path); }
  Status sync_directory(const std::string& path) override { return real_.sync_directory(path); }
  Result<std::vector<std::string>> list(const std::string& path) override {
    return real_.list(path);
  }

  Status run_hook(Call call, const std::string& path);

 private:
  Disk& real_ = system_disk();
  Mutex mutex_;
  Hook hook_ GUARDED_BY(mutex_);
  uint64_t space_ GUARDED_BY(mutex_) = 0;
  std::string limited_directory_ GUARDED_BY(mutex_);
};

uint64_t bytes_in(const std::string& directory, std::string_view suffix = "");

}  // namespace ckptfs::test
