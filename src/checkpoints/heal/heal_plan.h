#pragma once

#include "checkpoints/survey/survey.h"

// What healing one directory would do, worked out without changing anything.
namespace ckptfs::checkpoints {

struct PathChange {
  std::string path;
  // What it is to be, last, after the directories on the way there. Empty to take it out.
  std::vector<Entry> along;
  store::ContentPtr new_content;  // If that had to be written afresh.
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
  // It then undoes only what a job that is gone has certainly failed at, and reports nothing else.
  bool unasked = false;
  std::string only;           // The name of one checkpoint, or empty for all.
  std::set<WriterId> failed;  // If unasked, whose saves. So what a user has put back stays.
};

Result<Plan> plan_healing(const Context& context, const history::Access& access,
                          const Entry& directory, const Survey& now, const Manner& manner);

// For the pointers that are torn, or name a checkpoint that the plan takes out.
Status plan_pointers(const Context& context, const Entry& directory, const Survey& now,
                     const Manner& manner, Plan& plan);

}  // namespace ckptfs::checkpoints
