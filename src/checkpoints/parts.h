#pragma once

#include "checkpoints/heal/auto_healer.h"

namespace ckptfs::checkpoints {

struct Checkpoints::Parts {
  Parts(const history::Backing& backing, const history::Settings& settings, bool auto_heal);

  const bool heals_by_itself;
  Writers writers;
  FileStates files;
  ActLog acts;
  history::History history;
  const Context context;
  Recorder recorder;
  std::optional<AutoHealer> auto_healer;
};

// See history::Settings. They are those that hold a save which no complete one has yet replaced.
Result<std::set<uint64_t>> needed_versions(const Context& context, InodeId directory,
                                           bool space_is_short);

}  // namespace ckptfs::checkpoints
