#pragma once

#include <unordered_map>

#include "ckptfs/history/policy.h"
#include "tree.h"

namespace ckptfs::history {

// Where live directories are and which policy they have, remembered for one piece of work.
class Ancestry {
 public:
  explicit Ancestry(kv::Reader& reader) : reader_(reader) {}

  // The directory, its parent, and so on up to the root. Empty if it has been removed.
  Result<std::vector<InodeId>> chain(InodeId directory);

  // None unless `directory` is `ancestor` or lies below it.
  Result<std::optional<Path>> path(InodeId ancestor, InodeId directory);

  Result<Policy> policy(InodeId directory);

 private:
  kv::Reader& reader_;
  std::unordered_map<InodeId, fs::Place> places_;
  std::unordered_map<InodeId, PolicyFields> policies_;
};

std::string path_text(const Path& path);

}  // namespace ckptfs::history
