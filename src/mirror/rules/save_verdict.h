#pragma once

#include "item.h"

namespace ckptfs::mirror {

// The changes to one save.
struct Group {
  std::string key;
  const Save* stored = nullptr;
  std::vector<Item> items;

  bool writes_tensors() const;
  Deadline first() const;
  Deadline last() const;  // Small files that keep changing do not count.
};

// A save is taken in once it is finished, and never replaces a sound one before that. What only
// adds to the store is taken sooner, since the store's own rules show it as incomplete.
// `idle` is how long the job has written no tensors at all.
Verdict judge_save(const Group& group, Stage stage, Deadline::duration idle);

}  // namespace ckptfs::mirror
