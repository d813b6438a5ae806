#pragma once

#include "checkpoint.h"
#include "ckptfs/history/access.h"

// Decides which directories are single checkpoints.
namespace ckptfs::checkpoints {

// Lists directories for one piece of work, and counts what that costs.
class Lister {
 public:
  // A directory with more small files than this holds data, not a checkpoint's settings.
  static constexpr size_t kMaxSmallFiles = 1024;
  static constexpr int kMaxCheckpointDepth = 6;

  Lister(kv::Reader& reader, const history::Access& access) : reader_(reader), access_(access) {}

  // The directory's entries that may be, or belong to, a checkpoint; sorted by name.
  Result<std::vector<Entry>> children(const Entry& directory);

  // The directory as a checkpoint, with its files listed but not read. None if it is not one, or if
  // the caller cannot read all of it: the verdict would reveal names. With an empty `path`, a bare
  // number in its name means nothing. `recorded`: it was a checkpoint at its last save.
  // `in_series`: another directory beside it is, or was, named like it but for the number.
  Result<std::optional<Checkpoint>> as_checkpoint(const Entry& directory, const std::string& path,
                                                  bool recorded, bool in_series = false);

  uint64_t listed() const { return listed_; }

 private:
  struct Gathering;
  Result<bool> gather(Gathering& all, std::vector<Entry> entries, const std::string& path,
                      int depth);

  kv::Reader& reader_;
  const history::Access& access_;
  uint64_t listed_ = 0;
};

bool is_pointer(const Entry& entry);

// Gives the checkpoint its name, and all that follows from `own_name`.
void name_checkpoint(Checkpoint& checkpoint, const std::string& name, const std::string& own_name);

}  // namespace ckptfs::checkpoints
