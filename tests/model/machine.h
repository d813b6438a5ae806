#pragma once

#include <functional>
#include <map>
#include <random>

#include "ckptfs/base/disk.h"
#include "ckptfs/base/health.h"
#include "ckptfs/kv/engine.h"

namespace ckptfs::test {

enum class End { power_cut, kill };

// What is left of a store after either.
struct Remains {
  std::map<std::string, std::shared_ptr<const std::string>> files;
};

// A store's packs, spool, database and backup, in memory. It knows which bytes and names have been
// synced, and can say at any call what a power cut would leave. The other files at the top of the
// store's folder go to the real disk. Thread-safe.
class Machine final : public Disk {
 public:
  enum class Call { create, write, sync, remove, sync_directory, rename };
  // Runs before each call that changes something, one at a time, and may fail it. `cut` gives what
  // an end at this moment could leave, with the call half done or not begun.
  using Hook = std::function<Status(Call, const std::function<Remains(End)>& cut)>;

  Machine(const Remains& remains, uint64_t seed, Hook hook);

  Remains end(End how);

  Result<std::unique_ptr<File>> open(const std::string& path, OpenMode mode) override;
  Status remove(const std::string& path) override;
  Status rename(const std::string& from, const std::string& to) override;
  Status make_directory(const std::string& path) override;
  Status sync_directory(const std::string& path) override;
  Result<std::vector<std::string>> list(const std::string& directory) override;
  Result<Capacity> capacity(const std::string& path) override;

 private:
  struct Inode {
    std::string bytes;
    std::shared_ptr<const std::string> synced = std::make_shared<std::string>();
    bool lost_its_dirty_pages = false;  // After a failed sync, a later one saves nothing.
  };
  class OpenFile;

  Status before(Call call) REQUIRES(mutex_);
  Remains remains(End how) REQUIRES(mutex_);
  std::shared_ptr<const std::string> what_survives(const Inode& file) REQUIRES(mutex_);

  const Hook hook_;
  Mutex mutex_;
  std::mt19937_64 random_ GUARDED_BY(mutex_);

  std::map<std::string, std::shared_ptr<Inode>> names_ GUARDED_BY(mutex_);
  std::map<std::string, std::shared_ptr<Inode>> synced_names_ GUARDED_BY(mutex_);
  // The last few, which a power cut may bring back.
  std::map<std::string, std::shared_ptr<Inode>> removed_from_spool_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::test
