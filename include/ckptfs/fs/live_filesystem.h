#pragma once

#include "ckptfs/fs/filesystem.h"
#include "ckptfs/fs/processes.h"
#include "ckptfs/store/store.h"

namespace ckptfs::fs {

enum class Durability {
  ordered,  // close() queues the commit.
  close,    // close() waits until it is durable.
};

struct Options {
  Durability durability = Durability::ordered;
  // A log commits after one to two of these.
  std::chrono::milliseconds log_interval{2000};
  Processes* processes = &system_processes();
};

// The tree that programs change.
class LiveFilesystem : public Filesystem {
 public:
  // Makes the root if there is none, and removes inodes that were open and nameless in a crash.
  // `namespace_engine` orders the changes; `durable_engine` is the one below it, or the same.
  static Result<std::unique_ptr<LiveFilesystem>> open(kv::Engine& namespace_engine,
                                                      kv::Engine& durable_engine,
                                                      store::Store& store, const Options& options);
  using Filesystem::open;

  // As sync(), but first commits what files that are still open hold so far.
  virtual Status sync_open_files() = 0;

  virtual bool is_being_written(InodeId id) = 0;
  virtual size_t uncommitted_files() = 0;
};

}  // namespace ckptfs::fs
