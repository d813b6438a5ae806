#pragma once

#include "access.h"
#include "ckptfs/history/admin.h"
#include "survey.h"

// What healing one directory would do, worked out without changing anything.
namespace ckptfs::history {

struct Earlier {
  Checkpoint checkpoint;
  uint64_t version = 0;
};

struct Repair {
  Healing healing;
  Checkpoint broken;
  std::optional<Checkpoint> earlier;  // What it goes back to, or none to take it out.
  // The last complete one of its series, if that was deleted to make way for it.
  std::optional<Earlier> displaced;
};

// For each broken checkpoint that is not older than the newest complete one of its series. With
// `only`, for the checkpoint of that name alone.
Result<std::vector<Repair>> plan_repairs(Parts& parts, InodeId directory, const Survey& now,
                                         const std::optional<std::string>& only);

// Whether nothing in the live directory has a name that the checkpoint needs.
Result<bool> has_room_for(kv::Reader& reader, InodeId directory, const Checkpoint& checkpoint);

struct Repointing {
  Entry pointer;
  std::optional<Entry> replacement;  // None to remove it.
  store::ContentPtr new_content;     // If the replacement had to be written afresh.
};

// For the pointers that are broken, or name a checkpoint that is going.
Result<std::vector<Repointing>> plan_pointers(Parts& parts, InodeId directory, const Survey& now,
                                              const std::vector<Repair>& repairs);

}  // namespace ckptfs::history
