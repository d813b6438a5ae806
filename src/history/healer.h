#pragma once

#include "heal_plan.h"
#include "subject.h"

namespace ckptfs::history {

constexpr pid_t kOnSomeMount = -1;

Result<std::set<pid_t>> living_writers(Parts& parts, const Checkpoint& checkpoint);

// A checkpoint is judged beside its series, so from its parent.
Result<std::optional<Entry>> parent_if_checkpoint(Parts& parts, const Entry& directory);

// Plans and carries out the repairs of a directory, and of the runs below it.
struct Healer {
  // Why a broken checkpoint is to be left for now, if it is.
  using Objection =
      std::function<Result<std::optional<std::string>>(InodeId directory, const Checkpoint&)>;

  Parts& parts;
  const Access& access;
  bool dry_run = false;
  Objection objection;
  std::function<Result<bool>(const Entry&)> descend_into;
  std::function<void(const Healing&)> done;
  InodeId top;
  uint64_t undo_version = 0;  // Of `top`, from before the first change.

  Status heal(const Entry& directory, const std::string& path,
              const std::optional<std::string>& only, int depth);
  Status carry_out(InodeId directory, const std::vector<Repair>& repairs,
                   const std::vector<Repointing>& repointings);
};

// Whether they are the same files, with the same bytes.
bool same_files(const Checkpoint& a, const Checkpoint& b);

}  // namespace ckptfs::history
