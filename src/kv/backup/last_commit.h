#pragma once

#include "ckptfs/base/disk.h"

namespace ckptfs::kv {

// A file beside the database and its backup, with the number of a commit that was durable. It shows
// when both have gone back. It is never synced, so it may be behind or unreadable, and is never
// ahead. Not thread-safe.
class LastCommit {
 public:
  LastCommit(Disk& disk, const std::string& database)
      : disk_(disk), path_(database.substr(0, database.rfind('/')) + "/last-commit") {}

  uint64_t read() const;  // 0 if it is missing or damaged.
  void write(uint64_t commit);
  Status remove();

 private:
  Disk& disk_;
  const std::string path_;
  std::unique_ptr<File> file_;
};

}  // namespace ckptfs::kv
