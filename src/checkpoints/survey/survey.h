#pragma once

#include "ckptfs/history/access.h"
#include "series.h"

// Finds and judges the checkpoints in one directory, live or recorded. Its cost is linear in the
// entries that it lists. The caller pins a recorded directory's version.
namespace ckptfs::checkpoints {

// This many of a series' newest checkpoints are enough to judge how it ended.
constexpr size_t kNewestFew = 4;

struct Scope {
  size_t newest = SIZE_MAX;  // Limit per series, plus any that a pointer or `focus` names.
  std::string focus;         // An entry of the directory: only its series is wanted.
  // Subdirectories that are known to be no checkpoints, and are left out of `other_directories`
  // too.
  std::function<bool(const Entry&)> ignores;
};

struct Survey {
  std::vector<Series> series;
  std::vector<Pointer> pointers;
  std::vector<SaveRecord> removed_pointers;  // They may have been recreated since.
  std::vector<Entry> other_directories;
  bool partial = false;  // Older checkpoints were left out.
  uint64_t listed = 0;

  std::vector<const Checkpoint*> checkpoints() const;
};

// Surveys the checkpoints that lie in the directory.
Result<Survey> survey(const Context& context, const Entry& directory, const history::Access& access,
                      const Scope& scope);

// Surveys the directory itself, as a checkpoint with an empty name. None if it is not one.
Result<std::optional<Survey>> survey_itself(const Context& context, const Entry& directory,
                                            const history::Access& access);

// Whether a file that may belong to the checkpoint has been taken out of its recorded directory.
Result<bool> has_lost_a_part(kv::Reader& reader, const Entry& directory,
                             const Checkpoint& checkpoint);

// One checkpoint as a version holds it, with its members but no state.
Result<std::optional<LastSave>> load_last_save(const Context& context, InodeId directory,
                                               const SaveRecord& record);

// The parent and name of the checkpoint that a live directory is, or is a part of.
Result<std::optional<fs::Place>> enclosing_checkpoint(const Context& context, InodeId directory,
                                                      uint64_t& listed);

}  // namespace ckptfs::checkpoints
