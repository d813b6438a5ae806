#pragma once

#include "checkpoints/survey/survey.h"

// What healing one directory would do, worked out without changing anything.
namespace ckptfs::checkpoints {

struct PathChange {
  std::string path;
  // The directories on the path, then the entry to restore. Empty to remove the path.
  std::vector<Entry> along;
  store::ContentPtr new_content;  // Set if the content had to be newly written.
  bool only_if_empty = false;
  history::TreePin pin;  // Of the version that `along` is from.
};

struct Repair {
  Healing healing;
  const Checkpoint* checkpoint = nullptr;  // In the survey. Null for a pointer.
  std::vector<PathChange> changes;
};

struct Plan {
  std::vector<Repair> repairs;
  // The saves that jobs will resume from, with the marks for their members.
  std::vector<std::pair<Checkpoint, uint64_t>> survivors;
  std::vector<SaveRecord> spent;  // To be dropped.
};

struct Manner {
  // Auto-heal: undoes only certain failures of jobs that have exited, and reports nothing else.
  bool unasked = false;
  std::string only;           // The name of one checkpoint, or empty for all.
  std::set<WriterId> failed;  // Auto-heal undoes only these writers' saves, not a user's undo.
};

Result<Plan> plan_healing(const Context& context, const history::Access& access,
                          const Entry& directory, const Survey& now, const Manner& manner);

// Adds repairs for pointers that are torn, or that name a checkpoint which the plan removes.
Status plan_pointers(const Context& context, const Entry& directory, const Survey& now,
                     const Manner& manner, Plan& plan);

}  // namespace ckptfs::checkpoints
