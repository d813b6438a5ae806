#pragma once

#include <unordered_map>

#include "ckptfs/base/mutex.h"
#include "ckptfs/store/scan.h"
#include "ckptfs/store/store.h"
#include "entry.h"

namespace ckptfs::history {

struct FileState {
  bool holds_tensors = false;
  bool broken = false;  // Its layout is known, and it is not whole.
};

// What files hold, as far as their names and bytes tell. Thread-safe.
class FileStates {
 public:
  static constexpr size_t kMaxRemembered = 16384;

  explicit FileStates(store::Store& store) : store_(store) {}

  // Reads only files whose names or records suggest tensors, and JSON files.
  Result<FileState> of(const fs::Inode& file);

 private:
  Result<FileState> examine(const fs::Inode& file, const std::string& name);

  store::Store& store_;
  Mutex mutex_;
  std::unordered_map<std::string, FileState> remembered_ GUARDED_BY(mutex_);
};

Result<std::shared_ptr<store::Draft>> open_bytes(store::Store& store, const fs::Inode& file);

}  // namespace ckptfs::history
