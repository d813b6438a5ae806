#pragma once

#include "mirror/rules/plan.h"

namespace ckptfs::mirror {

// A series' first save has none to be compared with, so it is doubtful if its job fails soon after.
// A mount sees the next save begin, which shows that the first had ended. The store may never get
// any of that one from a plain tree, so it has to be told.
class FirstSaves {
 public:
  FirstSaves(volume::Volume& volume, Copier& copier, const Changes& changes)
      : volume_(volume), copier_(copier), changes_(changes) {}

  // For a batch that has been applied.
  void note(const Batch& batch);
  Status confirm_those_that_ended(const StoredSaves& saves);

 private:
  bool has_job_gone_on(const Save& save, const std::string& file) const;

  volume::Volume& volume_;
  Copier& copier_;
  const Changes& changes_;
  std::set<std::string> files_;  // One of each save that may be a first.
};

}  // namespace ckptfs::mirror
