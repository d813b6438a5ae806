#pragma once

#include "access.h"
#include "checkpoint.h"
#include "parts.h"

namespace ckptfs::history {

// A survey lists at most this many entries. It passes over a directory that would take more.
constexpr uint64_t kMaxSurveyedEntries = 20000;

struct Survey {
  // If the directory is itself a checkpoint, this is that alone.
  std::vector<Checkpoint> checkpoints;
  std::vector<Entry> pointers;  // Files that name the latest checkpoint, and all symbolic links.
  std::vector<Entry> other_directories;

  bool is_itself_one() const { return checkpoints.size() == 1 && checkpoints[0].name.empty(); }
};

// Finds and judges the checkpoints in one directory, live or recorded. What holds a directory that
// `access` cannot read is not taken for one: the verdict would name the files there.
Result<Survey> survey(Parts& parts, const Entry& directory, const Access& access = {});

}  // namespace ckptfs::history
