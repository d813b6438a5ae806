#pragma once

#include "checkpoints/saves/save_recorder.h"
#include "heal_plan.h"

namespace ckptfs::checkpoints {

// Carries out one healing, in one transaction for each directory.
struct Healer {
  const Context& context;
  SaveRecorder& recorder;
  const history::Access& access;
  Manner manner;
  Scope scope;
  bool dry_run = false;
  std::function<Status()> before_changing = [] { return Status(); };
  uint64_t number = 0;  // The healing's number; zero until something is set aside.

  // `now` is a survey of the directory with `scope`. Errc::busy if the survey is out of date.
  Result<std::vector<Healing>> heal(const Entry& directory, const Survey& now);
};

}  // namespace ckptfs::checkpoints
