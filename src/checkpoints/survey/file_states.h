#pragma once

#include <unordered_map>

#include "ckptfs/base/mutex.h"
#include "ckptfs/fs/records.h"
#include "ckptfs/store/store.h"

namespace ckptfs::checkpoints {

struct FileState {
  bool holds_tensors = false;
  bool torn = false;  // Its format is known, and it is not whole.
  bool damaged = false;
};

// What files hold, as far as their names and bytes tell. Thread-safe.
class FileStates {
 public:
  static constexpr size_t kMaxRemembered = 16384;

  explicit FileStates(store::Store& store) : store_(store) {}

  // Reads only closing files, JSON, pickles, and files whose names or records suggest tensors.
  Result<FileState> of(const fs::Inode& file);

 private:
  Result<FileState> of_sound_file(const fs::Inode& file);
  Result<FileState> examine(const fs::Inode& file, const std::string& name);

  store::Store& store_;
  Mutex mutex_;
  std::unordered_map<std::string, FileState> remembered_ GUARDED_BY(mutex_);
};

}  // namespace ckptfs::checkpoints
