#pragma once

#include <map>

#include "ckptfs/base/ids.h"
#include "ckptfs/remote/replica.h"
#include "downloader.h"

namespace ckptfs::remote {

// With no backlog and no errors.
State state_of(const Connection& connection, const DiskCache& disk_cache);

// The packs of a store that has a bucket. A new one is a local file, held until it is released.
// Thread-safe.
class PackCache final : public blob::Storage, public blob::Cache {
 public:
  using Unshipped = std::map<PackId, uint64_t>;  // With their hashes.

  // `unshipped_metadata` gives the bytes that wait for upload besides packs.
  PackCache(const Local& local, Connection& connection,
            std::function<uint64_t()> unshipped_metadata);

  // Takes up the files that are there, and removes those that a crash left behind.
  Status open(const Unshipped& unshipped, uint64_t capacity);

  Result<std::unique_ptr<blob::Upload>> put(const std::string& name) override;
  Result<Bytes> get(const std::string& name, uint64_t offset, size_t length,
                    Buffer& scratch) override;
  Result<uint64_t> size(const std::string& name) override { return files_->size(name); }
  Result<std::vector<std::string>> list() override { return files_->list(); }
  Status remove(const std::string& name) override;
  blob::Cache* cache() override { return this; }

  bool holds(const std::string& name, uint64_t offset) override;
  void expect(const std::string& name, uint64_t offset, size_t length) override;
  void distrust(const std::string& name) override { disk_cache_.drop(name); }
  bool make_room(uint64_t bytes) override;
  bool is_draining() override;
  std::unique_ptr<blob::Storage> origin() override;

  DiskCache& disk_cache() { return disk_cache_; }
  blob::Storage& local_files() { return *files_; }
  void note_writing() { last_written_ = now(); }
  Deadline last_written() const { return last_written_; }
  void lift_bound() { unbounded_ = true; }

 private:
  const Local local_;
  const std::function<uint64_t()> unshipped_metadata_;
  const std::unique_ptr<blob::Storage> files_;
  DiskCache disk_cache_;
  Downloader downloader_;
  std::atomic<Deadline> last_written_;
  std::atomic<bool> unbounded_ = false;
};

}  // namespace ckptfs::remote
