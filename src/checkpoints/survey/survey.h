#pragma once

#include "ckptfs/history/access.h"
#include "series.h"

// Finds and judges the checkpoints in one directory, live or recorded. Its cost is linear in the
// entries that it lists. The caller pins a recorded directory's version.
namespace ckptfs::checkpoints {

// Of each series, this many tell all that matters about its end.
constexpr size_t kNewestFew = 4;

struct Scope {
  size_t newest = SIZE_MAX;  // Of each series; besides those that a pointer or `focus` names.
  std::string focus;         // An entry of the directory: only its series is wanted.
};

struct Survey {
  std::vector<Series> series;
  std::vector<Pointer> pointers;
  std::vector<SaveRecord> removed_pointers;  // They may be back since.
  std::vector<Entry> other_directories;
  bool partial = false;  // Older checkpoints were left out.
  uint64_t listed = 0;

  std::vector<const Checkpoint*> checkpoints() const;
};

// Of what lies in the directory.
Result<Survey> survey(const Context& context, const Entry& directory, const history::Access& access,
                      const Scope& scope);

// Of the directory itself, as a checkpoint with an empty name. None if it is no checkpoint.
Result<std::optional<Survey>> survey_itself(const Context& context, const Entry& directory,
                                            const history::Access& access);

// One checkpoint as a version holds it, with its members but no state.
Result<std::optional<LastSave>> load_last_save(const Context& context, InodeId directory,
                                               const SaveRecord& record);

// Where the checkpoint lies that a live directory is, or is a part of: its parent, and its name.
Result<std::optional<fs::Place>> enclosing_checkpoint(const Context& context, InodeId directory,
                                                      uint64_t& listed);

}  // namespace ckptfs::checkpoints
