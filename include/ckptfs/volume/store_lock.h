#pragma once

#include <vector>

#include "ckptfs/base/background_task.h"
#include "ckptfs/base/descriptor.h"

namespace ckptfs::volume {

// Keeps other machines out of a store on a network filesystem, where a directory's lock is local.
// Where a file's lock is local too (NFS's nolock, Lustre's localflock), a heartbeat does it.
class StoreLock {
 public:
  static constexpr const char* kFileName = "lock";

  // Errc::busy if the store is in use. Takes some seconds if another machine had it and died.
  static Result<std::unique_ptr<StoreLock>> take(const std::string& store);
  // `file` is locked already.
  explicit StoreLock(Descriptor file);
  ~StoreLock();

  int descriptor() const { return file_.get(); }

 private:
  void write(std::string_view text) const;

  const Descriptor file_;
  uint64_t beats_ = 0;
  BackgroundTask heartbeat_;
};

std::string host_name();

}  // namespace ckptfs::volume
